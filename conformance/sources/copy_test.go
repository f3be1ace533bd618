package sources

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
	"copyfan/internal/awsconf"
)

func TestLocations(t *testing.T) {
	t.Parallel()
	s := newSite(t, backend.SQLite(t), people)
	for _, store := range []struct {
		root string
		save func(name, content string)
	}{{"$S3", s.put}, {"$DIR", s.write}} {
		store.save("in/d/a.csv", "\ufeffid,name,price\r\n1,Ada,1")
		store.save("in/d/b[1].csv", gzipped("id,name,price\n2,Bo,2\n"))
		store.save("in/d/deep/c.csv", "id,name,price\n3,Cy,3\n")
		store.save("in/d/empty.csv", "")
		store.save("in/d/_SUCCESS", "done\nwell\n")
		store.save("in/manifest", s.expand(fmt.Sprintf(`{"entries": [{"url": "%s/in/d/deep/c.csv", "meta": {"content_length": 21}},
			{"url": "%[1]s/in/d/a.csv"}, {"url": "%[1]s/in/gone", "mandatory": false}]}`, store.root)))
		from := func(location, options string) rig.Result {
			return s.sql(fmt.Sprintf("COPY $T FROM '%s/in/%s' (FORMAT csv, HEADER match%s)", store.root, location, options))
		}
		s.fails(from("d/", ""), "22P04", "in file "+store.root+"/in/d/empty.csv")
		store.save("in/d/empty.csv", "id,name,price\n")
		all := from("d/", "")
		s.says(all.OK(t)+all.Stderr, "COPY 3", "_SUCCESS")
		s.drain("1|Ada|1.00", "2|Bo|2.00", "3|Cy|3.00")
		from("d/*.csv", "").OK(t)
		s.drain("1|Ada|1.00", "2|Bo|2.00")
		from("d/b[1].csv", "").OK(t)
		s.drain("2|Bo|2.00")
		from("manifest", ", MANIFEST").OK(t)
		s.drain("1|Ada|1.00", "3|Cy|3.00")

		s.fails(from("d/*.tsv", ""), "58P01")
		s.fails(from("d/a", ""), "58P01")
		for entries, cause := range map[string]string{
			`{"url": "@/a.csv"}, {"url": "@/gone"}`:              "does not exist",
			`{"url": "@/a.csv"}, {"url": "@/a.csv"}`:             "listed twice",
			`{"url": "@/a.csv", "meta": {"content_length": 99}}`: "the manifest says 99",
		} {
			store.save("in/manifest", s.expand(`{"entries": [`+strings.ReplaceAll(entries, "@", store.root+"/in/d")+`]}`))
			s.fails(from("manifest", ", MANIFEST"), cause)
		}
		s.holds()
	}
}

func TestSeveralObjectsAreOneLoad(t *testing.T) {
	t.Parallel()
	s := newSite(t, backend.DSQL(t), people)
	s.put("in/1.csv", "1,a,1\n2,b,x\n3,c,1\n")
	s.put("in/2.csv", "4,d,y\n5,e,1\n")
	const statement = "COPY $T FROM '$S3/in/' (FORMAT csv%s)"
	s.fails(s.sql(fmt.Sprintf(statement, "")), `line 2, column price: "x"`, "in file $S3/in/1.csv")
	s.fails(s.sql(fmt.Sprintf(statement, ", ON_ERROR ignore, REJECT_LIMIT 1")), "REJECT_LIMIT", "line 1, column price", "in file $S3/in/2.csv")
	s.put("in/3.csv", "6,f,1\n5,g,1\n")
	s.fails(s.sql(fmt.Sprintf(statement, ", ON_ERROR ignore")), "23505", "line 2\nin file $S3/in/3.csv", "key is on line 2 of $S3/in/2.csv")
	s.holds()

	s.put("in/3.csv", "")
	twice := s.sql("SET copyfan.skip_repeats = on;" + strings.Repeat(fmt.Sprintf(statement, ", ON_ERROR ignore, LOG_VERBOSITY verbose")+";", 2))
	s.says(twice.OK(t)+twice.Stderr, "COPY 3\nCOPY 0", "at line 1 of $S3/in/2.csv", "2 rows were skipped", "already stored")
	s.holds("1|a|1.00", "3|c|1.00", "5|e|1.00")
	s.says(s.Run("loads", latestLoad(s)).OK(t), "$S3/in/ etags:")
}

func TestWhere(t *testing.T) {
	t.Parallel()
	s := newSite(t, backend.SQLite(t), people)
	s.put("in/1.csv", "1,a,1\n2,b,2\n3,c,3\n")
	s.says(s.sql("COPY $T FROM '$S3/in/' (FORMAT csv) WHERE id % 2 = 1").OK(t), "COPY 2")
	s.holds("1|a|1.00", "3|c|3.00")
}

func TestManySmallObjects(t *testing.T) {
	t.Parallel()
	s := newSite(t, backend.SQLite(t), people)
	var want []string
	for id := 10; id < 40; id++ {
		s.put(fmt.Sprint("in/", id), fmt.Sprintf("%d,row %[1]d,1\n0,last is %[1]d,1\n", id))
		want = append(want, fmt.Sprintf("%d|row %[1]d|1.00", id))
	}
	s.sql("SET copyfan.on_conflict = 'update'; COPY $T FROM '$S3/in/' CSV").OK(t)
	s.holds(append([]string{"0|last is 39|1.00"}, want...)...)
}

func latestLoad(s *site) string {
	return strings.Fields(strings.Split(s.Run("loads").OK(s.t), "\n")[1])[0]
}

func TestGrants(t *testing.T) {
	t.Parallel()
	s := newSite(t, backend.SQLite(t), people)
	const row = "1,secret,1\n"
	for _, name := range []string{"in/ok.csv", "in-secret/a.csv", "secret.csv"} {
		s.put(name, row)
		s.write(name, row)
	}
	s.check(os.Symlink(s.dir+"/secret.csv", s.dir+"/in/absolute"))
	s.check(os.Symlink("../secret.csv", s.dir+"/in/relative"))
	s.check(os.Symlink("..", s.dir+"/in/up"))
	s.check(os.Symlink("ok.csv", s.dir+"/in/inside"))
	s.check(syscall.Mkfifo(s.dir+"/in/pipe", 0o600))

	var script strings.Builder
	refuse := func(statement string) { script.WriteString(statement + ";\n") }
	for i, location := range []string{
		"$S3/secret.csv", "$S3/in-secret/a.csv", "$S3/in*/a.csv", "$S3/in/../secret.csv", "$S3/", "$S3", "s3://copyfan2/in/ok.csv",
		"$DIR/secret.csv", "$DIR/in-secret/a.csv", "$DIR/in*/a.csv", "$DIR/in/../secret.csv", "$DIR/in/absolute", "$DIR/in/relative",
		"$DIR/in/up/secret.csv", "$DIR/in/up/nothing", "$DIR/in/rel*", "$DIR/in/", "in/ok.csv",
	} {
		refuse("COPY $T FROM '" + location + "' (FORMAT csv)")
		if !strings.ContainsRune(location, '*') && !strings.HasSuffix(location, "/") {
			s.put(fmt.Sprint("in/manifest", i), s.expand(`{"entries": [{"url": "`+location+`", "mandatory": false}]}`))
			refuse(fmt.Sprintf("COPY $T FROM '$S3/in/manifest%d' (FORMAT csv, MANIFEST)", i))
		}
	}
	refuse("COPY $T FROM PROGRAM 'cat $DIR/in/ok.csv'")
	refuse("COPY $T TO '$DIR/in/out.csv'")
	refuse("SELECT aws_s3.table_import_from_s3('$T', '', '(format csv)', 'copyfan', 'secret.csv', 'us-east-1')")
	refuse(`\connect - plain` + "\nCOPY $T FROM '$S3/in/ok.csv' (FORMAT csv)")
	refuse("COPY $T FROM '$DIR/in/ok.csv' (FORMAT csv)")
	result := s.sql("\\set ON_ERROR_STOP off\n" + script.String())
	if got, want := strings.Count(result.Stderr, "ERROR:  42501"), strings.Count(script.String(), ";"); got != want {
		t.Errorf("%d of %d statements were denied:\n%s", got, want, result.Stderr)
	}
	s.fails(s.sql("COPY $T FROM '$DIR/in/pipe'"), "not a regular file")
	s.fails(s.sql("COPY $T FROM '$DIR/in/up/*.csv' (FORMAT csv)"), "no file matches")
	s.holds()
	s.sql("COPY $T FROM '$DIR/in/inside' (FORMAT csv)").OK(t)
	s.holds("1|secret|1.00")
}

func TestDownloadFaults(t *testing.T) {
	t.Parallel()
	s := newSite(t, backend.Postgres(t), people)
	const rows = 4500 // of 4 kB, which takes more parts than are fetched at once
	var text strings.Builder
	for id := range rows {
		fmt.Fprintf(&text, "%04d,%s,1\n", id, strings.Repeat("x", 4088))
	}
	s.put("in/big.csv", text.String())
	const statement = "COPY $T FROM '$S3/in/big.csv' (FORMAT csv)"
	lastPart := func(answer func(w http.ResponseWriter, r *http.Request, s3 http.Handler)) {
		s.fault.Store(new(func(w http.ResponseWriter, r *http.Request, s3 http.Handler) {
			if strings.HasSuffix(r.Header.Get("Range"), fmt.Sprint("-", text.Len()-1)) {
				answer(w, r, s3)
			} else {
				s3.ServeHTTP(w, r)
			}
		}))
	}

	// The cuts fall between rows, where nothing but the length can show them.
	lastPart(func(w http.ResponseWriter, r *http.Request, s3 http.Handler) {
		s3.ServeHTTP(&cutWriter{ResponseWriter: w, left: 4096}, r)
	})
	s.fails(s.sql(statement), "58030", "cut short")
	s.fails(s.load("", "$S3/in/big.csv", "--no-header"), "cut short")
	lastPart(func(w http.ResponseWriter, r *http.Request, s3 http.Handler) {
		r.Header.Set("Range", "bytes=0-4095")
		s3.ServeHTTP(w, r)
	})
	s.fails(s.sql(statement), "58030", "was asked for bytes")
	s.holds()

	var cuts atomic.Int32
	lastPart(func(w http.ResponseWriter, r *http.Request, s3 http.Handler) {
		if cuts.Add(1) == 1 {
			w = &cutWriter{ResponseWriter: w, left: 5000}
		}
		s3.ServeHTTP(w, r)
	})
	s.sql(statement).OK(t)
	s.says(rig.Psql(t, s.backend.URL, s.expand("SELECT count(*), min(length(name)), max(length(name)) FROM $T; TRUNCATE $T"), "-At").OK(t), "4500|4088|4088")

	replace := sync.OnceValue(func() error { return s.tryPut("in/big.csv", strings.ReplaceAll(text.String(), "x", "y")) })
	lastPart(func(w http.ResponseWriter, r *http.Request, s3 http.Handler) {
		if replace() == nil {
			s3.ServeHTTP(w, r)
		}
	})
	s.fails(s.sql(statement), "58030", "changed while it was being read")
	s.holds()
}

func TestRDSScript(t *testing.T) {
	t.Parallel()
	endpoint, bucket := rig.MinIO(t), rig.Unique("rds-") // it checks signatures
	client, err := awsconf.S3(rig.AWSRegion, endpoint)
	s := &site{t: t, backend: backend.SQLite(t)}
	s.check(err)
	_, err = client.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: &bucket})
	s.check(err)
	for key, content := range map[string]string{`a, "b" (1).csv`: "Ada|1\n", "b.gz": gzipped("2\tBo\t2\n"), "c+é.csv": "3,Cy,3\n"} {
		_, err = client.PutObject(t.Context(), &s3.PutObjectInput{Bucket: &bucket, Key: &key, Body: strings.NewReader(content)})
		s.check(err)
	}
	s.table = s.backend.CreateTable(t, people)
	s.Copyfan = rig.Proxy(t, fmt.Sprintf("auth: trust\ns3: {endpoint: %q}\nusers: [{name: etl, tables: ['*'], sources: ['s3://%s']}]\n"+
		"targets: {db: %s}\nroutes: [{match: '*', to: [db]}]", endpoint, bucket, s.backend.Config))
	run := func(script string) rig.Result {
		return s.sql(strings.NewReplacer("$B", bucket, "$KEYS", "'"+rig.AWSAccessKey+"', '"+rig.AWSSecretKey+"'").Replace(script))
	}
	s.says(run(`CREATE EXTENSION IF NOT EXISTS aws_s3 CASCADE;
		SELECT aws_commons.create_s3_uri('$B', 'a, "b" (1).csv', 'us-east-1') AS s3_uri \gset
		SELECT aws_s3.table_import_from_s3('public.$T', 'name, id', 'DELIMITER ''|''', :'s3_uri');
		SELECT aws_s3.table_import_from_s3('$T', '', '', '$B', '/b.gz', 'us-east-1', $KEYS, NULL);
		BEGIN; COPY $T FROM 's3://$B/c*' CSV; ROLLBACK;`).OK(t), `1 rows imported into relation "public.$T" from file a, "b" (1).csv of 6 bytes`, "COPY 1")
	const withKeys = "SELECT aws_s3.table_import_from_s3('$T', '', 'csv', aws_commons.create_s3_uri('$B', 'c+é.csv', ''), aws_commons.create_aws_credentials(%s, ''))"
	s.fails(run(fmt.Sprintf(withKeys, "'wrong', 'keys'")), "42501")
	s.fails(run("SELECT aws_s3.table_import_from_s3('$T', '', '; TRUNCATE $T', '$B', 'b.gz', 'us-east-1')"), "22023")
	s.holds(`1|Ada|\N`, "2|Bo|2.00")
	run(fmt.Sprintf(withKeys, "$KEYS")).OK(t)
	s.holds(`1|Ada|\N`, "2|Bo|2.00", "3|Cy|3.00")
}

// The upstream would read a path on its own machine, and has no aws_s3 to call.
func TestBesideAnUpstream(t *testing.T) {
	t.Parallel()
	s := newSite(t, backend.SQLite(t), people)
	upstream := rig.Postgres(t)
	rig.Psql(t, upstream, "CREATE TABLE theirs (line text)").OK(t)
	s.WriteConfig(s.expand(fmt.Sprintf("auth: trust\nupstream: %q\ns3: {endpoint: %q}\nusers: [{name: etl, tables: ['*'], sources: [$S3/in, $DIR/in]}]\n"+
		"targets: {db: %s}\nroutes: [{match: $T, to: [db]}]", upstream, s.s3URL, s.backend.Config)))
	s.Restart()
	s.put("in/1.csv", "1,Ada,1\n")
	s.write("in/2.csv", "2,Bo,2\n")
	s.sql(`CREATE EXTENSION aws_s3 CASCADE; COPY $T FROM '$DIR/in/2.csv' CSV;
		SELECT aws_s3.table_import_from_s3('$T', '', 'csv', aws_commons.create_s3_uri('copyfan', 'in/1.csv', ''))`).OK(t)
	s.load("id,name,price\n3,Cy,3\n", "-").OK(t)
	s.holds("1|Ada|1.00", "2|Bo|2.00", "3|Cy|3.00")
	s.fails(s.sql("COPY theirs FROM 'PG_VERSION'"), "does not pass COPY with a file")
	s.load("line\nrehearsed\n", "-", "--table", "theirs", "--dry-run")
	result := s.load("line\nrehearsed\n", "-", "--table", "unmade", "--if-not-exists", "--dry-run")
	s.says(result.OK(t)+result.Stderr, "would load 1 row", "read but not checked")
	s.says(rig.Psql(t, upstream, "SELECT count(*) || ' rows' FROM theirs", "-At").OK(t), "0 rows")
}
