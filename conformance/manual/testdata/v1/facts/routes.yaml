routes: [{match: "*", to: [core]}]
