package ingest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	s3types "github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"copyfan/conformance/backend"
	"copyfan/conformance/rig"
	"copyfan/internal/awsconf"
)

var (
	columns = []backend.Column{{Name: "id", Type: backend.Bigint}, {Name: "name", Type: backend.Varchar, Default: "'none'"}}
	keyless = backend.Table{Name: "keyless", Columns: columns}
	keyed   = backend.Table{Name: "keyed", Columns: columns, Key: []string{"id"}}
)

// TestQueues runs all its cases at once, whatever -parallel says, since they mostly wait for messages to come back.
func TestQueues(t *testing.T) {
	var cases sync.WaitGroup
	for name, test := range map[string]func(*testing.T){
		"ways": everyWayThatS3Announces, "versions": versions, "gathering": eachObjectMeansWhatItWouldAlone, "check": checkCommand,
		"outage": anOutageRefusesNothing, "undeleted": messagesThatAreNotDeleted, "replicas": replicasShareAQueue,
		"kill after commit":  func(t *testing.T) { killAtTheCommitAndALostLedger(t, rig.LoseAnswer) },
		"kill before commit": func(t *testing.T) { killAtTheCommitAndALostLedger(t, rig.LoseAsk) },
	} {
		cases.Go(func() { t.Run(name, test) })
	}
	cases.Wait()
}

// A site is a bucket, and a queue whose messages go to another after so many receives.
type site struct {
	t            *testing.T
	moto, front  string
	s3           *s3.Client
	sqs          *sqs.Client
	bucket       string
	queue, dead  string
	writes       atomic.Int64
	refuseDelete atomic.Bool
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func newSite(t *testing.T, receives int) *site {
	t.Helper()
	s := &site{t: t, moto: rig.Moto(t), bucket: rig.Unique("drop-")}
	s.startFront()
	s.s3 = must(awsconf.S3(rig.AWSRegion, s.moto))(t)
	s.sqs = sqs.NewFromConfig(must(awsconf.Load(rig.AWSRegion))(t), func(o *sqs.Options) { o.BaseEndpoint = &s.front })
	must(s.s3.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: &s.bucket}))(t)
	s.dead = s.createQueue(s.bucket+"-dead", nil)
	s.queue = s.createQueue(s.bucket, map[string]string{
		"RedrivePolicy": fmt.Sprintf(`{"deadLetterTargetArn": %q, "maxReceiveCount": %d}`, arn("sqs", s.bucket+"-dead"), receives),
	})
	return s
}

func arn(service, name string) string {
	return "arn:aws:" + service + ":us-east-1:123456789012:" + name
}

var laterDelay = regexp.MustCompile(`"VisibilityTimeout":(6|12|24|48|36|72|144|288)([,}])`)

// startFront gives moto one call to SQS at a time, since it can lose a message that is sent during a delete.
// So a long poll becomes a short one. It also cuts short the growing delays that follow from a lease of 1s or 6s.
func (s *site) startFront() {
	moto := httputil.NewSingleHostReverseProxy(must(url.Parse(s.moto))(s.t))
	moto.ErrorHandler = func(http.ResponseWriter, *http.Request, error) {}
	var turn sync.Mutex
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.refuseDelete.Load() && strings.Contains(r.Header.Get("X-Amz-Target"), "Delete") {
			http.Error(w, `{"__type": "AccessDenied"}`, http.StatusForbidden)
			return
		}
		body, _ := io.ReadAll(r.Body)
		body = bytes.Replace(body, []byte(`"WaitTimeSeconds":20`), []byte(`"WaitTimeSeconds": 0`), 1)
		body = laterDelay.ReplaceAll(body, []byte(`"VisibilityTimeout":0$2`))
		r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		reply := httptest.NewRecorder()
		func() {
			turn.Lock()
			defer turn.Unlock() // the reverse proxy panics when its client goes in the middle of a reply
			moto.ServeHTTP(reply, r)
		}()
		if bytes.Contains(body, []byte("WaitTimeSeconds")) && !strings.Contains(reply.Body.String(), "ReceiptHandle") {
			time.Sleep(500 * time.Millisecond)
		}
		w.WriteHeader(reply.Code)
		_, _ = w.Write(reply.Body.Bytes())
	}))
	s.t.Cleanup(front.Close)
	s.front = front.URL
}

func (s *site) createQueue(name string, attributes map[string]string) string {
	must(s.sqs.CreateQueue(s.t.Context(), &sqs.CreateQueueInput{QueueName: &name, Attributes: attributes}))(s.t)
	return s.front + "/123456789012/" + name
}

func (s *site) keepVersions() {
	must(s.s3.PutBucketVersioning(s.t.Context(), &s3.PutBucketVersioningInput{
		Bucket: &s.bucket, VersioningConfiguration: &s3types.VersioningConfiguration{Status: s3types.BucketVersioningStatusEnabled},
	}))(s.t)
}

// config has a user who may read the bucket's folder in.
func (s *site) config(rest string, jobs ...string) string {
	text := fmt.Sprintf(`
auth: trust
http: 127.0.0.1:0
s3: {endpoint: %q}
users: [{name: etl, tables: ["*"], sources: ["s3://%s/in/"]}, {name: narrow, tables: ["crm.*"], sources: ["s3://%[2]s/in/"]}]
%s
ingest:`, s.moto, s.bucket, rest)
	for _, job := range jobs {
		if !strings.Contains(job, "gather_time") {
			job += ", gather_time: 200ms"
		}
		if !strings.Contains(job, "user:") {
			job += ", user: etl"
		}
		text += fmt.Sprintf("\n  - {queue: %q, %s}", s.queue, job)
	}
	return text
}

func (s *site) job(match string, table backend.Table, options string) string {
	return fmt.Sprintf(`match: "s3://%s/%s", table: %s, options: %q`, s.bucket, match, table.Name, options)
}

func toOne(b *backend.Backend) string {
	return "targets: {db: " + b.Config + "}\nroutes: [{match: \"*\", to: [db]}]"
}

// put writes an object, and returns the event that S3 would send. moto's own has no sequencer and no version.
func (s *site) put(key, content string) string {
	s.t.Helper()
	reply := must(s.s3.PutObject(s.t.Context(), &s3.PutObjectInput{Bucket: &s.bucket, Key: &key, Body: strings.NewReader(content)}))(s.t)
	return fmt.Sprintf(`{"Records": [{"eventSource": "aws:s3", "eventTime": %q, "eventName": "ObjectCreated:Put", "s3": {"bucket": {"name": %q},
		"object": {"key": %q, "size": %d, "eTag": %s, "versionId": %q, "sequencer": "%X"}}}]}`,
		time.Now().UTC().Format(time.RFC3339), s.bucket, url.QueryEscape(key), len(content), *reply.ETag, aws.ToString(reply.VersionId),
		13+s.writes.Add(1)) // which soon has another digit
}

func (s *site) send(bodies ...string) {
	s.t.Helper()
	for some := range slices.Chunk(bodies, 10) {
		request := &sqs.SendMessageBatchInput{QueueUrl: &s.queue}
		for i := range some {
			request.Entries = append(request.Entries, types.SendMessageBatchRequestEntry{Id: new(strconv.Itoa(i)), MessageBody: &some[i]})
		}
		if failed := must(s.sqs.SendMessageBatch(s.t.Context(), request))(s.t).Failed; len(failed) > 0 {
			s.t.Fatalf("%d messages were not sent", len(failed))
		}
	}
}

// count includes the messages that are invisible.
func (s *site) count(queue string) (n int) {
	attributes := must(s.sqs.GetQueueAttributes(s.t.Context(), &sqs.GetQueueAttributesInput{
		QueueUrl: &queue, AttributeNames: []types.QueueAttributeName{types.QueueAttributeNameAll},
	}))(s.t).Attributes
	for _, name := range []string{"ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"} {
		n += must(strconv.Atoi(attributes[name]))(s.t)
	}
	return n
}

// drain waits until the queue is empty, for as long as it shrinks.
func (s *site) drain() { s.t.Helper(); s.drainTo(0) }

func (s *site) drainTo(rest int) {
	s.t.Helper()
	for left := s.count(s.queue); left > rest; {
		before := left
		rig.Eventually(s.t, fmt.Sprintf("fewer than %d messages are left", left), func() bool {
			time.Sleep(400 * time.Millisecond)
			left = s.count(s.queue)
			return left < before
		})
	}
}

func (s *site) deliver(bodies ...string) { s.t.Helper(); s.send(bodies...); s.drain() }

var deadKey = regexp.MustCompile(`"key": "([^"]*)"`)

// deadLetters returns the keys in the dead-letter queue, each once.
func (s *site) deadLetters() (keys []string) {
	for {
		request := &sqs.ReceiveMessageInput{QueueUrl: &s.dead, MaxNumberOfMessages: 10, VisibilityTimeout: 600}
		messages := must(s.sqs.ReceiveMessage(s.t.Context(), request))(s.t).Messages
		if len(messages) == 0 {
			slices.Sort(keys)
			return slices.Compact(keys)
		}
		for _, m := range messages {
			keys = append(keys, must(url.QueryUnescape(deadKey.FindStringSubmatch(*m.Body)[1]))(s.t))
		}
	}
}

func holds(t *testing.T, b *backend.Backend, table backend.Table, want ...string) {
	t.Helper()
	slices.Sort(want)
	if got := b.Rows(t, table); !slices.Equal(got, want) {
		t.Errorf("%s holds %d rows, %q, and should hold %d, %q", table.Name, len(got), got[:min(len(got), 20)], len(want), want[:min(len(want), 20)])
	}
}

func says(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func metric(t *testing.T, proxy *rig.Copyfan, name string) int {
	t.Helper()
	var address string
	for line := range strings.Lines(proxy.Log()) {
		var entry struct{ Msg, Address string }
		if json.Unmarshal([]byte(line), &entry) == nil && entry.Msg == "serving http" {
			address = entry.Address
		}
	}
	reply := must(http.Get("http://" + address + "/metrics"))(t) //nolint:bodyclose // it is, through must
	defer reply.Body.Close()
	_, rest, _ := strings.Cut(string(must(io.ReadAll(reply.Body))(t)), "\ncopyfan_"+name+" ")
	number, _, _ := strings.Cut(rest, "\n")
	return must(strconv.Atoi(number))(t)
}

func objects(t *testing.T, proxy *rig.Copyfan, outcome string) int {
	t.Helper()
	return metric(t, proxy, `ingest_objects_total{outcome="`+outcome+`"}`)
}
