routes: [{match: "*.*", to: [core]}]
