routes: [{match: "*", to: [core], writers: 1}]
