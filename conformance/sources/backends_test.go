package sources

import (
	"net/http"
	"slices"
	"testing"

	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
)

// Each way in, once on every target: the rest of the tests are about the input, and use one.
func TestEveryTarget(t *testing.T) {
	for _, kind := range backend.Usual {
		t.Run(kind.Name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, kind.Open(t), people)
			s.put("in/ok/1.csv.gz", gzipped("1,Ada,1.50\n"))
			s.put("in/ok/2.csv.zst", zstded("2,,2.25\n"))
			s.put("in/three.csv", "3,Cy,3.75\n")
			s.put("in/four.parquet", s.parquet("four.parquet", "SELECT 4.25::decimal(9,2) AS price, 4 AS id, 'Di' AS name", ""))
			s.put("in/name=Flo/six.jsonl", `{"price": 6.25, "id": 6}`)
			s.says(s.sql(`COPY $T FROM '$S3/in/name=Flo/'; COPY $T FROM '$S3/in/ok/' (FORMAT csv);
				SELECT aws_s3.table_import_from_s3('$T', '', '(format csv)', aws_commons.create_s3_uri('copyfan', 'in/three.csv', 'us-east-1'));
				COPY $T FROM '$S3/in/four.parquet'`).OK(t), "COPY 2", "1 rows imported", "COPY 1")
			s.write("five.tsv", "Name\tID\tPrice\nEd\t5\t5.75\nbad\t6\tsix\n")
			s.load("", "five.tsv", "--config", s.ConfigPath, "--on-error", "ignore", "--verify", "full").OK(t)
			stored := []string{"1|Ada|1.50", `2|\N|2.25`, "3|Cy|3.75", "4|Di|4.25", "5|Ed|5.75", "6|Flo|6.25"}
			s.holds(stored...)

			// A taken key is found by the target, on some of them only at the commit.
			s.put("in/taken/1.csv", "id,name,price\n7,a,1\n8,b,1\n")
			s.put("in/taken/2.csv", "id,name,price\n9,c,1\n10,c,1\n1,d,1\n")
			s.fails(s.sql("COPY $T FROM '$S3/in/taken/' (FORMAT csv, HEADER)"), "23505", "line 4", "in file $S3/in/taken/2.csv")
			s.fails(s.load("", "$S3/in/taken/"), "23505", "$S3/in/taken/2.csv, line 4")
			s.fault.Store(new(func(w http.ResponseWriter, r *http.Request, s3 http.Handler) {
				if r.URL.Path == "/copyfan/in/taken/2.csv" {
					w = &cutWriter{ResponseWriter: w, left: 1}
				}
				s3.ServeHTTP(w, r)
			}))
			s.fails(s.sql("COPY $T FROM '$S3/in/taken/' (FORMAT csv, HEADER)"), "58030", "cut short")
			s.holds(stored...)

			s.table = backend.Table{Name: rig.Unique("made_"), Key: []string{"id"}, Columns: slices.Clone(people.Columns)}
			t.Cleanup(func() { s.check(s.backend.Native.Drop(s.table)) })
			s.load("id,name,price\n1,007,0.10\n2,12,123456789012345678.25\n", "-", "--if-not-exists", "--primary-key", "id").OK(t)
			s.holds("1|007|0.10", "2|12|123456789012345678.25")
		})
	}
}

// A cutWriter hangs up after so many bytes of a body.
type cutWriter struct {
	http.ResponseWriter
	left int
}

func (w *cutWriter) Write(p []byte) (int, error) {
	n, err := w.ResponseWriter.Write(p[:min(len(p), w.left)])
	if w.left -= n; n < len(p) {
		_ = http.NewResponseController(w.ResponseWriter).Flush()
		panic(http.ErrAbortHandler)
	}
	return n, err
}
