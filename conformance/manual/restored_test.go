package manual

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
)

const summary = "SELECT count(*), count(DISTINCT n), min(n), max(n) FROM events"

// restored is what a server of some release left behind, put back in place.
type restored struct {
	t      *testing.T
	folder string
	proxy  *rig.Copyfan
	db     *backend.Backend
	bucket string // its URL, if the spool has one
	redis  *redis.Client
}

// restore does not start the server. With no ledger, the spool alone knows of the load.
func restore(t *testing.T, folder, ledger string, settings ...string) restored {
	db := backend.Postgres(t)
	execute(t, "pgx", db.URL, read(t, folder+"/target.sql"))
	return restoreBeside(t, db, fmt.Sprintf("{type: dsql, url: %q}", db.URL), folder, ledger, settings...)
}

func restoreBeside(t *testing.T, db *backend.Backend, target, folder, ledger string, settings ...string) restored {
	k := restored{t: t, folder: folder + "/", db: db}
	config := "lease: 1s\nretention: 876000h\ntargets: {core: " + target + "}\n" + strings.Join(settings, "")
	if k.has("routes.yaml") {
		config += read(t, k.folder+"routes.yaml")
	} else {
		config += "routes: [{match: \"*\", to: [core]}]\n"
	}
	if ledger == "redis" {
		config += "redis: " + k.restoreRedis() + "\n"
	}
	if k.has("bucket") {
		endpoint := rig.S3(t)
		k.bucket = endpoint + "/" + rig.Bucket
		k.restoreBucket()
		config += fmt.Sprintf("spool: {s3: \"s3://%s/spool\", s3_endpoint: %q}\n", rig.Bucket, endpoint)
	}
	k.proxy = rig.Configure(t, config)
	must(t, os.MkdirAll(k.proxy.StateDir, 0o700))
	if k.has("spool") {
		must(t, os.CopyFS(filepath.Join(k.proxy.StateDir, "spool"), os.DirFS(k.folder+"spool")))
	}
	if ledger == "file" {
		execute(t, "sqlite3", filepath.Join(k.proxy.StateDir, "ledger.db"), read(t, k.folder+"ledger.sql"))
	}
	return k
}

func (k restored) has(name string) bool {
	_, err := os.Stat(k.folder + name)
	return err == nil
}

func (k *restored) restoreRedis() (url string) {
	url = rig.Redis(k.t)
	var commands [][]string
	must(k.t, json.Unmarshal([]byte(read(k.t, k.folder+"redis.json")), &commands))
	options, err := redis.ParseURL(url)
	must(k.t, err)
	k.redis = redis.NewClient(options)
	k.t.Cleanup(func() { _ = k.redis.Close() })
	for _, command := range commands {
		must(k.t, k.redis.Eval(k.t.Context(), "return redis.call(unpack(ARGV))", nil, command).Err())
	}
	return url
}

func (k restored) restoreBucket() {
	must(k.t, fs.WalkDir(os.DirFS(k.folder+"bucket"), ".", func(key string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			k.askBucket(http.MethodPut, "/"+key, read(k.t, k.folder+"bucket/"+key))
		}
		return err
	}))
}

func (k restored) askBucket(method, path, body string) string {
	request, err := http.NewRequestWithContext(k.t.Context(), method, k.bucket+path, strings.NewReader(body))
	must(k.t, err)
	return string(send(k.t, request))
}

func send(t *testing.T, request *http.Request) []byte {
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s, %v", request.URL, answer, err)
	}
	return answer
}

// ask queries the target itself.
func (k restored) ask(query string) string {
	k.t.Helper()
	return strings.TrimSpace(rig.Psql(k.t, k.db.URL, query, "-At").OK(k.t))
}

func (k restored) rerun() rig.Result { return k.proxy.Psql(read(k.t, k.folder+"job.sql")) }

func (k restored) awaitStatus(status string) {
	k.t.Helper()
	rig.Eventually(k.t, "a load is "+status, func() bool { return strings.Contains(k.proxy.Run("loads").OK(k.t), status) })
}

func (k restored) awaitTidy() {
	k.t.Helper()
	rig.Eventually(k.t, "the spool and the markers are gone", func() bool {
		spooled, err := os.ReadDir(filepath.Join(k.proxy.StateDir, "spool"))
		return err == nil && len(spooled) == 0 && len(k.db.Leftovers(k.t)) == 0 &&
			(k.bucket == "" || !strings.Contains(k.askBucket(http.MethodGet, "?list-type=2", ""), "<Key>"))
	})
}
