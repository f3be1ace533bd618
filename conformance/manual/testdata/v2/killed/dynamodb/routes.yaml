routes: [{match: stock, to: [core], columns: "id int primary key, name text"}]
