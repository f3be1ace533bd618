package dumps

import (
	"strings"
	"sync"
	"testing"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
)

// directly runs SQL in the first target, which speaks PostgreSQL's protocol.
func (s *site) directly(script string) string {
	s.t.Helper()
	return strings.TrimSpace(rig.Psql(s.t, s.backends[0].URL, script, "-qAt").OK(s.t))
}

// openLinked puts a link between copyfan and its one target.
func openLinked(t *testing.T, kind backend.Kind) (s *site, link *rig.Link) {
	s = openThrough(t, func(entry string) string {
		link = rig.NewLink(t, "tcp://"+serverAddress.FindString(entry))
		return serverAddress.ReplaceAllString(entry, link.Address())
	}, kind)
	return s, link
}

// A load into a table that is not committed would miss what DDL declared, and its rows would go with the table's.
func TestLoadWaitsForANewTable(t *testing.T) {
	t.Parallel()
	onEach(t, []backend.Kind{mysql, dsql}, func(t *testing.T, s *site) {
		creator := rig.Connect(t, s.plain().URL())
		exec := func(sql string) {
			if _, err := creator.Exec(t.Context(), sql); err != nil {
				t.Fatal(err)
			}
		}
		race := func(end, want string) {
			exec("BEGIN; CREATE TABLE things (id int, v text DEFAULT lower('X'))")
			loader, loaded := rig.Connect(t, s.URL()), make(chan error)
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
		"id int, v numeric(6,2) CHECK (v > 0)", "id int, v numeric(6,2), UNIQUE NULLS NOT DISTINCT (id)",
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

func TestRebuildSparesItemsThatOthersWrote(t *testing.T) {
	t.Parallel()
	s, link := openLinked(t, dynamodb)
	client := backend.DynamoDBClient(t, rig.AWSRegion, s.backends[0].URL)
	set := func(attribute string) {
		found, err := client.Scan(t.Context(), &sdk.ScanInput{TableName: new("things")})
		if err == nil {
			found.Items[0][attribute] = &types.AttributeValueMemberS{Value: "theirs"}
			_, err = client.PutItem(t.Context(), &sdk.PutItemInput{TableName: new("things"), Item: found.Items[0]})
		}
		if err != nil {
			t.Error(err)
		}
	}
	s.run("CREATE TABLE things (id int, v text); INSERT INTO things VALUES (1, 'old')")
	var once sync.Once
	link.Watch(func(sent []byte) (pass rig.Verdict) {
		if strings.Contains(string(sent), "BatchWriteItem") {
			once.Do(func() { set("v") })
		}
		return pass
	})
	s.refuses("55006", addKey)
	set("more")
	s.refuses("0A000", addKey)
	s.holds("things", "id v more", "1|theirs|theirs")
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
	plain := backend.Kind{Name: "dsql", Open: func(t testing.TB) *backend.Backend {
		db := backend.Postgres(t)
		db.Config = strings.Replace(db.Config, "type: postgres", "type: dsql", 1)
		return db
	}}
	t.Run("the answer to CREATE TABLE is lost", func(t *testing.T) {
		t.Parallel()
		s, link := openLinked(t, plain)
		cut := link.CutAfter(`"things" (`)
		s.run(create)
		<-cut
		check(s)
	})
	t.Run("the answer to CreateTable is lost", func(t *testing.T) {
		t.Parallel()
		s, link := openLinked(t, dynamodb)
		cut := link.CutAfter(`"KeyType":"HASH"}],"TableName":"things"`)
		s.run(create)
		<-cut
		check(s)
	})
	t.Run("the database is dumped and restored", func(t *testing.T) {
		t.Parallel()
		old := open(t, plain)
		old.run(create)
		s := open(t, plain)
		s.directly(program(t, "pg_dump", old.backends[0].URL).OK(t))
		check(s)
	})
}
