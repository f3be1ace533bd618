COPY events FROM STDIN;
1	one
2	\N
3	
\.
