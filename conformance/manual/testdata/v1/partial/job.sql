\copy events FROM PROGRAM 'seq 3000'
