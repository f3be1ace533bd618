routes: [{match: "*", to: [core], writers: 1, commit: stream}]
