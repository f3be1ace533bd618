package ingest

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
)

// call is for the services that have no client here. moto picks the service by the signature's scope.
func (s *site) call(service, target, body string) {
	s.t.Helper()
	request := must(http.NewRequestWithContext(s.t.Context(), http.MethodPost, s.moto, strings.NewReader(body)))(s.t)
	request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential="+rig.AWSAccessKey+"/20270101/us-east-1/"+service+"/aws4_request")
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if target != "" {
		request.Header.Set("Content-Type", "application/x-amz-json-1.1")
		request.Header.Set("X-Amz-Target", target)
	}
	reply := must(http.DefaultClient.Do(request))(s.t) //nolint:bodyclose // it is, through must
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		s.t.Fatalf("%s: %s", service, must(io.ReadAll(reply.Body))(s.t))
	}
}

func everyWayThatS3Announces(t *testing.T) {
	s, db := newSite(t, 100), backend.SQLite(t)
	table, topic := db.CreateTable(t, keyless), arn("sns", s.bucket)
	s.call("sns", "", "Action=CreateTopic&Name="+s.bucket)
	s.call("sns", "", url.Values{"Action": {"Subscribe"}, "TopicArn": {topic}, "Protocol": {"sqs"}, "Endpoint": {arn("sqs", s.bucket)}}.Encode())
	pattern := fmt.Sprintf(`{"detail": {"bucket": {"name": [%q]}}}`, s.bucket)
	s.call("events", "AWSEvents.PutRule", fmt.Sprintf(`{"Name": %q, "EventPattern": %q}`, s.bucket, pattern))
	s.call("events", "AWSEvents.PutTargets", fmt.Sprintf(`{"Rule": %q, "Targets": [{"Id": "1", "Arn": %q}]}`, s.bucket, arn("sqs", s.bucket)))
	events := []types.Event{types.EventS3ObjectCreated, types.EventS3ObjectRemoved}
	var want []string
	for way, notices := range map[string]*types.NotificationConfiguration{
		"direct": {QueueConfigurations: []types.QueueConfiguration{{QueueArn: new(arn("sqs", s.bucket)), Events: events}}},
		"sns":    {TopicConfigurations: []types.TopicConfiguration{{TopicArn: &topic, Events: events}}},
		"bridge": {EventBridgeConfiguration: &types.EventBridgeConfiguration{}},
	} {
		must(s.s3.PutBucketNotificationConfiguration(t.Context(),
			&s3.PutBucketNotificationConfigurationInput{Bucket: &s.bucket, NotificationConfiguration: notices}))(t)
		for i, name := range []string{"a b", "a+b", "100%", "é&=%41"} {
			s.put("in/"+way+"/"+name+".csv", fmt.Sprintf("%d,%s\n", i, way))
			want = append(want, fmt.Sprintf("%d|%s", i, way))
		}
		s.put("in/"+way+"/_SUCCESS", "no rows")
		s.put("in/"+way+"/empty.csv", "")
		must(s.s3.DeleteObject(t.Context(), &s3.DeleteObjectInput{Bucket: &s.bucket, Key: new("in/" + way + "/_SUCCESS")}))(t)
	}
	proxy := rig.Proxy(t, s.config(toOne(db), s.job("in/", table, "format csv")+", gather_time: 1s"))
	s.drain()
	holds(t, db, table, want...)
	if loaded, ignored := objects(t, proxy, "loaded"), objects(t, proxy, "ignored"); loaded != 12 || ignored != 6 {
		t.Errorf("the metrics count %d loaded and %d ignored, want 12 and 6", loaded, ignored)
	}
	if loads := metric(t, proxy, `loads_ended_total{state="done"}`); loads > 8 {
		t.Errorf("12 small objects took %d loads", loads)
	}
}

func versions(t *testing.T) {
	s, db := newSite(t, 100), backend.SQLite(t)
	log, current := db.CreateTable(t, keyless), db.CreateTable(t, keyed)
	proxy := rig.Proxy(t, s.config(
		fmt.Sprintf("targets: {db: %s}\nroutes: [{match: %s, to: [db], on_conflict: update}, {match: '*', to: [db], skip_repeats: true, commit: stream}]",
			db.Config, current.Name),
		s.job("in/log/*", log, "format csv"), s.job("in/current/*", current, "format csv")))

	// With no versions kept, only the last write of a key can be read.
	lost, last, twin := s.put("in/log/a", "1,lost\n"), s.put("in/log/a", "2,same\n"), s.put("in/log/b", "2,same\n")
	s.deliver(last, last, lost)
	s.deliver(twin)
	s.deliver(last, s.put("in/log/a", "2,same\n"), twin)
	holds(t, db, log, "2|same", "2|same", "2|same")
	if overwritten, repeated := objects(t, proxy, "overwritten"), objects(t, proxy, "repeated"); overwritten != 1 || repeated != 3 {
		t.Errorf("the metrics count %d overwritten and %d repeated, want 1 and 3", overwritten, repeated)
	}

	s.keepVersions()
	s.writes.Store(0)
	v1, v2, v3 := s.put("in/current/a", "1,v1\n2,v1\n"), s.put("in/current/a", "2,v2\n3,v2\n"), s.put("in/current/a", "3,v3\n4,v3\n")
	s.deliver(v3, v2)
	holds(t, db, current, "2|v2", "3|v3", "4|v3")
	s.deliver(v1, v2, s.put("in/current/b", "4,other\n"))
	holds(t, db, current, "1|v1", "2|v2", "3|v3", "4|other")
}

func eachObjectMeansWhatItWouldAlone(t *testing.T) {
	s, db := newSite(t, 100), backend.SQLite(t)
	table, parts := db.CreateTable(t, keyed), db.CreateTable(t, keyless)
	manifest := func(keys ...string) string {
		return `{"entries": [{"url": "s3://` + s.bucket + "/" + strings.Join(keys, `"}, {"url": "s3://`+s.bucket+"/") + `"}]}`
	}
	gone := s.put("in/gone.csv", "id,name\n9,gone\n")
	must(s.s3.DeleteObject(t.Context(), &s3.DeleteObjectInput{Bucket: &s.bucket, Key: new("in/gone.csv")}))(t)
	s.put("secret/part", "9,secret\n")
	whole := s.put("in/parts/good.manifest", manifest("in/parts/1", "in/parts/2"))
	today := time.Now().UTC().Format(time.DateOnly)
	s.send(
		s.put("in/1.jsonl", `{"id": 1}`), s.put("in/2.jsonl", `{"id": 2,`+strings.Repeat(" ", 4<<20)+`"name": "given"}`),
		s.put("in/3.csv", "id,name\n3,first\n"), s.put("in/bad.csv", "id,name\n7,good\nprivate,bad\n"), gone,
		s.put("in/taken.csv", "id,name\n8,good\n3,second\n"), s.put("in/4.csv", "id,name\n4,good\n"),
		s.put("in/swapped.csv", "name,id\n5,6\n"), "not an event",
		strings.Replace(s.put("in/old.csv", "id,name\n10,old\n"), today, "2020-01-01", 1),
		s.put("in/parts/1", "1,one\n"), s.put("in/parts/2", "2,two\n"), s.put("in/parts/3", "x,three\n"), whole, whole,
		s.put("in/parts/bad.manifest", manifest("in/parts/1", "in/parts/3")), s.put("in/parts/denied.manifest", manifest("secret/part")),
	)
	proxy := rig.Proxy(t, s.config(toOne(db),
		s.job("in/*.jsonl", table, ""), s.job("in/*.csv", table, "format csv, header"), s.job("in/parts/*.manifest", parts, "format csv, manifest")))
	const bad = 8
	s.drainTo(bad)
	rig.Eventually(t, "the bad ones are refused", func() bool { return objects(t, proxy, "refused") >= bad })
	holds(t, db, table, "1|none", "2|given", "3|first", "4|good")
	holds(t, db, parts, "1|one", "2|two")
	if left := s.count(s.queue); left != bad {
		t.Errorf("%d messages are left, want %d", left, bad)
	}
	says(t, proxy.Log(), "a message was refused")
	loads := proxy.Run("loads", "--recent", "100").OK(t)
	says(t, loads, "in/bad.csv, line 3, column id", "in/taken.csv, line 3", "in/gone.csv does not exist", "in/parts/3, line 1",
		"too long ago", "another order", "permission denied to read")
	if strings.Contains(loads+proxy.Log(), "private") {
		t.Error("a value of a refused row is in the log or the ledger")
	}
}

func checkCommand(t *testing.T) {
	s, db := newSite(t, 100), backend.SQLite(t)
	table := db.CreateTable(t, keyed)
	good := s.job("in/*.csv", table, "format csv")
	says(t, rig.Configure(t, s.config(toOne(db), good)).Run("check").OK(t), s.queue, table.Name+"  etl   ok")
	for config, want := range map[string][]string{
		s.config(toOne(db), good+", user: nobody"):                            {`entry 1 of ingest: there is no user "nobody"`},
		s.config(toOne(db), good, s.job("out/*", table, "")):                  {"entry 2 of ingest: permission denied to read", "`sources`"},
		s.config(toOne(db), s.job("in/", table, "format xls")):                {`"xls" not recognized`},
		strings.Replace(s.config(toOne(db), good), s.queue, s.queue+"x", 1):   {"problem: queue", "does not exist"},
		strings.Replace(s.config(toOne(db), good), s.queue, "arn:aws:sqs", 1): {"queue must be a URL"},
		strings.ReplaceAll(s.config(toOne(db), good+", user: narrow", s.job("in/1.csv", keyless, "")), s.queue, s.dead): {
			"no dead-letter queue", "permission denied for table", "takes its objects", "Create the table",
		},
	} {
		result := rig.Configure(t, config).Run("check")
		if says(t, result.Stdout+result.Stderr, want...); result.ExitCode != 1 {
			t.Errorf("check exits with %d, and should say %q", result.ExitCode, want)
		}
	}
}
