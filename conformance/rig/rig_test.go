package rig

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// Tests of other packages count on these settings to catch faults.
func TestMySQLServersDiffer(t *testing.T) {
	for want, open := range map[string]func(testing.TB) string{
		"1 -07:00 latin1 mysql":   MySQL,
		"0 -07:00 latin1 mysql":   MySQLNoInfile,
		"1 -07:00 latin1 mariadb": MariaDB,
	} {
		var got string
		check(t, OpenMySQL(t, open(t)).QueryRow(`SELECT CONCAT_WS(' ', IF(@@local_infile, 1, 0), @@global.time_zone,
			@@character_set_database, IF(@@version LIKE '%MariaDB%', 'mariadb', 'mysql'))`).Scan(&got))
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestRedisKeepsItsDataUntilFlushed(t *testing.T) {
	redis := StartRedis(t)
	check(t, tellRedis(redis.URL, "SET a 1"))
	redis.Stop()
	if tellRedis(redis.URL, "PING") == nil {
		t.Fatal("a stopped Redis answers")
	}
	redis.Restart()
	check(t, tellRedis(redis.URL, "RENAME a b"))
	redis.Flush()
	if tellRedis(redis.URL, "RENAME b c") == nil {
		t.Fatal("a key outlived the flush")
	}
}

func TestServerOnATakenPortHasNotStarted(t *testing.T) {
	first := StartRedis(t)
	second := &server{recipe: redisRecipe, dir: t.TempDir()}
	if second.listen(first.server.port) == nil {
		t.Error("the first server's answer was taken for the second's")
	}
}

func TestLinkLosesTheRequestOrTheAnswer(t *testing.T) {
	url := Postgres(t)
	check(t, execPostgres(url, "CREATE TABLE t (what text)"))
	link := NewLink(t, url)
	for what, cut := range map[string]func(string) <-chan struct{}{"before": link.CutBefore, "after": link.CutAfter} {
		sprung := cut("INSERT")
		if execPostgres(link.URL, "INSERT INTO t VALUES ('"+what+"')") == nil {
			t.Errorf("cut %s: the client got an answer", what)
		}
		<-sprung
	}
	link.Down()
	if execPostgres(link.URL, "SELECT 1") == nil {
		t.Error("a link that is down carried a query")
	}
	link.Up()

	conn := Connect(t, link.URL)
	const delay = 20 * time.Millisecond
	link.Delay(delay)
	began := time.Now()
	var stored string
	check(t, conn.QueryRow(t.Context(), "SELECT string_agg(what, ',') FROM t").Scan(&stored))
	if took := time.Since(began); stored != "after" || took < delay {
		t.Errorf("read %q in %v, want \"after\" in at least %v", stored, took, delay)
	}
}

func TestServersDieWithTheirParent(t *testing.T) {
	const role = "COPYFAN_RIG_BE_THE_PARENT"
	if os.Getenv(role) != "" {
		s, err := redisRecipe.start()
		check(t, err)
		fmt.Println(s.port, s.dir)
		time.Sleep(patience)
		check(t, s.remove())
		return
	}
	parent := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = append(os.Environ(), role+"=1")
	out, err := parent.StdoutPipe()
	check(t, err)
	check(t, parent.Start())
	line, err := bufio.NewReader(out).ReadString('\n')
	check(t, err)
	port, dir, _ := strings.Cut(strings.TrimSpace(line), " ")
	check(t, accepting(host+":"+port))

	check(t, parent.Process.Kill())
	_ = parent.Wait()
	Eventually(t, "the server and its folder have gone", func() bool {
		_, err := os.Stat(dir)
		return os.IsNotExist(err) && accepting(host+":"+port) != nil
	})
}
