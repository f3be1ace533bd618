routes: [{match: "*", to: [core], verify: count}]
