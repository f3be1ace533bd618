routes: [{match: events, to: [core], verify: count}, {match: stock, to: [core], on_conflict: update}]
