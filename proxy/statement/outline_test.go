package statement

import (
	"fmt"
	"strings"
	"testing"

	"copyfan/targets"
)

var outlined = map[string]string{
	`WITH a AS (TABLE b), b AS (TABLE a) SELECT * FROM b, public.a`:                   "b:r public.a:r",
	`WITH RECURSIVE a AS (TABLE b), b AS (TABLE c) TABLE a`:                           "c:r",
	`SELECT * FROM (WITH a AS (SELECT 1) TABLE a) x, a FOR UPDATE OF x`:               "a:r",
	`WITH a AS (SELECT 1) DELETE FROM a USING a AS b`:                                 "a:d",
	`INSERT INTO a SELECT * FROM b ON CONFLICT (k) DO UPDATE SET v = (TABLE c)`:       "a:p b:r c:r",
	`SELECT setval(pg_get_serial_sequence('s."T"', 'id'), 1), nextval('Q'::regclass)`: "s.T:n q:n",
	`CREATE TEMP TABLE a (LIKE b, c int REFERENCES d)`:                                "a:C b:l d:D",
	`ALTER SEQUENCE q OWNED BY s.a.id`:                                                "s.a:D q:D",
	`COMMENT ON COLUMN s.a.id IS 'x'`:                                                 "s.a:D",
	`COPY (SELECT $1 FROM a WHERE b = ANY ($2)) TO STDOUT`:                            "a:r",
	`COPY a FROM STDIN WHERE b > 1`:                                                   "a:i",
}

func TestInspectFindsEveryRelation(t *testing.T) {
	letters := map[Use]string{Reads: "r", Mirrors: "l", Counts: "n", Inserts: "i", Upserts: "p", Deletes: "d", Defines: "D", Creates: "C"}
	for sql, want := range outlined {
		o, err := Inspect(sql)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, ref := range o.Refs {
			got = append(got, fmt.Sprintf("%s:%s", ref.Name, letters[ref.Use]))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s\n got %v\nwant %s", sql, got, want)
		}
	}
}

// FuzzOutline also checks that a rewritten query names none of the client's tables.
func FuzzOutline(f *testing.F) {
	for sql := range outlined {
		f.Add(sql)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parsed, _ := Split(text)
		for _, p := range parsed {
			_, _ = p.Outline()
			_, _ = Readings(p.SQL)
			_, _ = ForWorkbench(p.SQL)
			_, _ = Expand("PREPARE p (int) AS SELECT $1, $2", p.SQL)
			_, _ = AsInsertSelect(p.SQL)
			_, _ = AsFilteredCopy(p.SQL)
			_, _, _ = ExpandLikes(p.SQL, func(Like) (string, error) { return "id int", nil })
			q, err := AsQuery(p.SQL)
			if q == nil || err != nil {
				continue
			}
			stands := map[Name]Stand{}
			for _, name := range q.Tables {
				stands[name] = Stand{Name: targets.Name{Schema: "moved", Table: "t"}, Columns: "1 AS one"}
			}
			sql, _ := q.Rewrite(stands, strings.Fields(strings.Repeat("NULL ", len(q.Parameters))), 1<<20)
			if o, err := Inspect(sql); err == nil {
				for _, ref := range o.Refs {
					if ref.Name.Schema != "moved" {
						t.Errorf("%s still reads %s", sql, ref.Name)
					}
				}
			}
		}
	})
}
