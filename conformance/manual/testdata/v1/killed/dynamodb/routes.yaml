routes: [{match: stock, to: [core], on_conflict: skip, columns: "id int primary key, name text"}]
