routes: [{match: "*", to: [core], commit: stream, writers: 1}]
