routes: [{match: "*", to: [core], skip_repeats: true}]
