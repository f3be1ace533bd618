package dumps

import (
	"strings"
	"testing"
	"time"

	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
)

// directly runs SQL in the first target, which speaks PostgreSQL's protocol.
func (s *site) directly(script string) string {
	s.t.Helper()
	return strings.TrimSpace(rig.Psql(s.t, s.backends[0].URL, script, "-qAt").OK(s.t))
}

// A load into a table that is not committed would miss what DDL declared, and its rows would go with the table's.
func TestLoadWaitsForANewTable(t *testing.T) {
	t.Parallel()
	onEach(t, []backend.Kind{mysql, dsql}, func(t *testing.T, s *site) {
		creator, loader := rig.Connect(t, s.URL()), rig.Connect(t, s.URL())
		exec := func(sql string) {
			if _, err := creator.Exec(t.Context(), sql); err != nil {
				t.Fatal(err)
			}
		}
		race := func(end, want string) {
			exec("BEGIN; CREATE TABLE things (id int, v text DEFAULT lower('X'))")
			loaded := make(chan error)
			go func() {
				_, err := loader.Exec(t.Context(), "INSERT INTO things (id) VALUES (1)")
				loaded <- err
			}()
			time.Sleep(200 * time.Millisecond) // a later load must get the same answer
			exec(end)
			if err := <-loaded; err == nil || !strings.Contains(err.Error(), want) {
				t.Fatalf("the load beside %s gave %v, want %s", end, err, want)
			}
		}
		race("ROLLBACK", "42P01")
		s.lacks("things", "id")
		race("COMMIT", "0A000")
		s.holds("things", "id v")

		// The ledger still knows a table that was dropped without copyfan.
		s.run("ALTER TABLE things ALTER v DROP DEFAULT")
		if err := s.backends[0].Native.Drop(backend.Table{Name: "things"}); err != nil {
			t.Fatal(err)
		}
		race("COMMIT", "0A000")
	})
}

func TestRebuildSparesATableThatOthersChanged(t *testing.T) {
	t.Parallel()
	s := open(t, dsql)
	for _, columns := range []string{
		"id int, v numeric(6,4)", "id int, v numeric(6,2) DEFAULT 1", "id int, v numeric(6,2) NOT NULL", "id int, v numeric(6,2) UNIQUE",
	} {
		s.run("DROP TABLE IF EXISTS things; CREATE TABLE things (id int, v numeric(6,2))")
		const state = `\d things` + "\nSELECT * FROM things; SELECT indexname FROM pg_indexes WHERE tablename = 'things'"
		before := s.directly("DROP TABLE things; CREATE TABLE things (" + columns + "); INSERT INTO things VALUES (1, 1.2345);\n" + state)
		result := s.Psql(addKey)
		if after := s.directly(state); after != before || !strings.Contains(result.Stderr, "0A000") {
			t.Errorf("%s\nbecame\n%s\n%s", before, after, result.Stderr)
		}
	}
	s.settles()
}

func TestDeclaredTypesFollowTheTable(t *testing.T) {
	t.Parallel()
	const create = "CREATE TABLE things (id int, v numeric)"
	check := func(s *site) {
		s.refuses("22P02", "INSERT INTO things VALUES (1, 'word')")
		s.run("INSERT INTO things VALUES (1, '1e2')")
		s.holds("things", "id v", "1|100")
	}
	// PostgreSQL itself, since the link cannot read what the stand-in encrypts.
	openPlain := func(t *testing.T) (*site, *rig.Link) {
		db := backend.Postgres(t)
		link := rig.NewLink(t, db.URL)
		proxy := rig.Proxy(t, "targets: {db: {type: dsql, url: \""+link.URL+"\"}}\nroutes: [{match: \"*\", to: [db]}]")
		return &site{Copyfan: proxy, t: t, backends: []*backend.Backend{db}}, link
	}
	t.Run("the answer to CREATE TABLE is lost", func(t *testing.T) {
		t.Parallel()
		s, link := openPlain(t)
		cut := link.CutAfter(`"things" (`)
		s.run(create)
		<-cut
		check(s)
	})
	t.Run("the answer to CreateTable is lost", func(t *testing.T) {
		t.Parallel()
		var link *rig.Link
		s := openThrough(t, func(entry string) string {
			link = rig.NewLink(t, "http://"+serverAddress.FindString(entry))
			return serverAddress.ReplaceAllString(entry, link.Address())
		}, dynamodb)
		cut := link.CutAfter(`"KeyType":"HASH"}],"TableName":"things"`)
		s.run(create)
		<-cut
		check(s)
	})
	t.Run("the database is dumped and restored", func(t *testing.T) {
		t.Parallel()
		old, _ := openPlain(t)
		old.run(create)
		s, _ := openPlain(t)
		s.directly(program(t, "pg_dump", old.backends[0].URL).OK(t))
		check(s)
	})
}
