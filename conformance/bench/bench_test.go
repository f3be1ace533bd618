package bench

import (
	"bytes"
	"encoding/csv"
	"encoding/xml"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/zstd"

	"copyfan/conformance/rig"
	"copyfan/internal/awsconf"
)

var (
	casesFlag   = flag.String("cases", "", "a regular expression that chooses cases")
	scaleFlag   = flag.Float64("scale", 1, "multiplies each case's rows")
	repsFlag    = flag.Uint("reps", 0, "repetitions of each load; by default three, or one of a slow load")
	profileFlag = flag.Bool("profile", false, "keep the proxy's CPU profile of each case")
)

func TestMain(m *testing.M) {
	ServeIfEndpoint()
	m.Run()
}

// BenchmarkLoad is `make bench`. It repeats loads by itself, so run it with -benchtime=1x.
func BenchmarkLoad(b *testing.B) {
	cache, err := os.UserCacheDir()
	if err != nil {
		b.Fatal(err)
	}
	opts := Options{
		Cases: *casesFlag, Scale: *scaleFlag, Repetitions: int(*repsFlag), Profile: *profileFlag,
		Out: filepath.Join(rig.Root(b), "bin", "bench"), Cache: filepath.Join(cache, "copyfan", "bench"),
	}
	Run(b, opts)
}

// The proxy reads the CSV and the baselines read pieces, so both must hold the same rows.
func TestFileAndPiecesHoldTheSameRows(t *testing.T) {
	for _, s := range []*shape{orders, westernOrders, quotedOrders, uuidOrders, twoColumns, manyColumns, documents} {
		trial := &trial{TB: t, benchCase: benchCase{shape: s, rows: 7}, cache: t.TempDir()}
		text, err := os.ReadFile(trial.file(asCSV))
		trial.check(err)
		inFile, err := csv.NewReader(bytes.NewReader(text)).ReadAll()
		trial.check(err)

		var inPieces [][]string
		cut := pieces(s.rows(7, newRows), 3, 0)
		for _, p := range cut {
			for values := range p.rows() {
				inPieces = append(inPieces, slices.Clone(values))
			}
		}
		if diff := cmp.Diff(inFile, inPieces); diff != "" || len(cut) != 3 || len(inFile) != 7 || len(inFile[0]) != len(s.columns) {
			t.Errorf("%s: %d rows, %d pieces\n%.2000s", s.name, len(inFile), len(cut), diff)
		}
	}
}

// Only a run at full size stages objects large enough to come in parts.
func TestBucketJoinsParts(t *testing.T) {
	rig.UseAWSEnv()
	trial := &trial{TB: t}
	b := startBucket(trial)
	client, err := awsconf.S3(rig.AWSRegion, b.url)
	trial.check(err)
	encoder, err := zstd.NewWriter(nil)
	trial.check(err)
	object := encoder.EncodeAll([]byte("1,\"two\nlines\"\n2,b\n3,c\n"), nil)

	name, key := new(rig.Bucket), new("rows.csv.zst")
	upload, err := client.CreateMultipartUpload(t.Context(), &s3.CreateMultipartUploadInput{Bucket: name, Key: key})
	trial.check(err)
	for number, part := range map[int32][]byte{2: object[:9], 10: object[9:]} {
		_, err := client.UploadPart(t.Context(), &s3.UploadPartInput{Bucket: name, Key: key, UploadId: upload.UploadId, PartNumber: &number, Body: bytes.NewReader(part)})
		trial.check(err)
	}
	_, err = client.CompleteMultipartUpload(t.Context(), &s3.CompleteMultipartUploadInput{Bucket: name, Key: key, UploadId: upload.UploadId})
	trial.check(err)
	head, err := client.HeadObject(t.Context(), &s3.HeadObjectInput{Bucket: name, Key: key})
	trial.check(err)
	if size, rows := *head.ContentLength, b.stagedRows(); size != int64(len(object)) || rows != 3 {
		t.Errorf("%d bytes of %d, and %d rows of 3", size, len(object), rows)
	}
}

func TestLongCasesRunOnlyWhenNamed(t *testing.T) {
	for pattern, want := range map[string][]string{
		"mysql$":            {"goal/mysql", "goal/memory-1gb-mysql"},
		"wide/mysql/binary": {"wide/mysql/binary"},
		"pgloader|parse":    {"goal/parse", "goal/parse-short-rows", "pgloader/dsql"},
		"binary":            nil,
	} {
		chosen, err := choose(allCases(), pattern)
		var got []string
		for _, c := range chosen {
			got = append(got, c.name)
		}
		if !slices.Equal(got, want) || (err != nil) != (want == nil) {
			t.Errorf("%q chose %q, error %v", pattern, got, err)
		}
	}
}

func TestReportJudgesTheMedianOfEachCase(t *testing.T) {
	dir := t.TempDir()
	trial := &trial{TB: t}
	report := Report{Version: reportVersion, Machine: "a test"}
	add := func(c benchCase, samples ...[]sample) {
		trial.benchCase = c
		report.Results = append(report.Results, trial.summarize(samples, 250))
	}
	baselines := []baseline{{name: "a<b", goal: faster(2)}, {name: "cpu", goal: cpuWithin(0.5)}, {name: "near", goal: addsUnder(time.Second)}}
	parse := benchCase{name: "goal/parse", rows: 1000, baselines: baselines}
	add(parse, []sample{{wall: 9, cpu: 0.5}, {wall: 1, cpu: 0.5}, {wall: 2, cpu: 0.5}}, []sample{{wall: 5}}, []sample{{wall: 9, cpu: 0.9}}, []sample{{wall: 1.5}})
	add(benchCase{name: "10gb/dsql", rows: 5, limit: smallMemory}, []sample{{wall: 120, cpu: 30}})
	trial.check(report.save(filepath.Join(dir, "results")))

	text, err := os.ReadFile(filepath.Join(dir, "results.md"))
	trial.check(err)
	want := `| goal/parse | 1,000 | 2 s | 500 ms | 250 MB | a<b | 5 s | 2.5x | 2x faster | yes |
|  |  |  |  |  | cpu | 900 ms of CPU | 1.8x | at most 0.5x its CPU | **no** |
|  |  |  |  |  | near | 1.5 s | 0.75x | adds under 1 s | yes |
| 10gb/dsql | 5 | 120 s | 30 s | 250 MB |  |  |  | at most 200 MB | **no**: 250 |
`
	if got := string(text); !strings.HasSuffix(got, "|---|\n"+want) {
		t.Errorf("the page is:\n%s", got)
	}

	text, err = os.ReadFile(filepath.Join(dir, "results.svg"))
	trial.check(err)
	var picture struct {
		Labels []string `xml:"text"`
	}
	trial.check(xml.Unmarshal(text, &picture))
	if !slices.Contains(picture.Labels, "a<b") || !slices.Contains(picture.Labels, "2.5x") {
		t.Errorf("the chart's labels are %q", picture.Labels)
	}
}
