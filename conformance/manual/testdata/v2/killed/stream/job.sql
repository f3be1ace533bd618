\copy events FROM PROGRAM 'seq 7000'
