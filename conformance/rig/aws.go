package rig

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
)

// The made-up AWS account that the emulators accept.
const (
	AWSRegion    = "us-east-1"
	AWSAccessKey = "copyfantestkey"
	AWSSecretKey = "copyfantestsecret"
)

// Bucket exists in every S3(t).
const Bucket = "copyfan"

// AWSEnv gives the AWS SDK the made-up account, and keeps it from the user's own
// settings and from the instance metadata service.
var AWSEnv = []string{
	"AWS_ACCESS_KEY_ID=" + AWSAccessKey,
	"AWS_SECRET_ACCESS_KEY=" + AWSSecretKey,
	"AWS_SESSION_TOKEN=",
	"AWS_REGION=" + AWSRegion,
	"AWS_EC2_METADATA_DISABLED=true",
	"AWS_CONFIG_FILE=" + os.DevNull,
	"AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
}

// RealAWS reports whether the tests were asked to use the user's own AWS credentials,
// by COPYFAN_TEST_AWS=1. UseAWSEnv and Proxy then leave the AWS variables alone.
func RealAWS() bool { return os.Getenv("COPYFAN_TEST_AWS") == "1" }

// UseAWSEnv puts AWSEnv in this process's environment for good, so unlike t.Setenv
// it suits parallel tests. Every function that returns an emulator calls it.
var UseAWSEnv = sync.OnceFunc(func() {
	if RealAWS() {
		return
	}
	for _, variable := range AWSEnv {
		name, value, _ := strings.Cut(variable, "=")
		_ = os.Setenv(name, value)
	}
})

// S3 returns the endpoint of an in-memory S3 (gofakes3) that belongs to the test.
// It holds the empty Bucket, takes path-style requests and checks no signature.
func S3(t testing.TB) string {
	t.Helper()
	UseAWSEnv()
	store := s3mem.New()
	check(t, store.CreateBucket(Bucket))
	s := httptest.NewServer(gofakes3.New(store).Server())
	t.Cleanup(s.Close)
	return s.URL
}

// MinIO returns the endpoint of the shared MinIO, which checks signatures and
// checksums. Name buckets with Unique.
func MinIO(t testing.TB) string { t.Helper(); UseAWSEnv(); return minio.url(t) }

// Dynalite returns the endpoint of an empty DynamoDB emulator that belongs to the test.
func Dynalite(t testing.TB) string {
	t.Helper()
	UseAWSEnv()
	s := dynalite.recipe.private(t)
	return s.url(s.port)
}

// SharedDynalite saves the half second that Dynalite takes. Name tables with Unique.
func SharedDynalite(t testing.TB) string { t.Helper(); UseAWSEnv(); return dynalite.url(t) }

var minio = &shared{variable: "COPYFAN_RIG_MINIO", recipe: recipe{
	command: func(dir, port string) (*exec.Cmd, error) {
		cmd, err := command("minio", "server", "--address", host+":"+port, "--certs-dir", "certs", "data")
		if err == nil {
			cmd.Env = append(os.Environ(), "HOME="+dir, "MINIO_ROOT_USER="+AWSAccessKey, "MINIO_ROOT_PASSWORD="+AWSSecretKey,
				"MINIO_BROWSER=off", "MINIO_UPDATE=off", "MINIO_CALLHOME_ENABLE=off", "MINIO_CI_CD=on")
		}
		return cmd, err
	},
	url:    httpURL,
	banner: "API: http",
	ready:  func(url string) error { return answersOK(url + "/minio/health/cluster") },
}}

var dynalite = &shared{variable: "COPYFAN_RIG_DYNALITE", recipe: recipe{
	command: func(_, port string) (*exec.Cmd, error) {
		cmd, err := command("dynalite", "--host", host, "--port", port, "--createTableMs", "0", "--deleteTableMs", "0", "--updateTableMs", "0")
		if err == nil {
			// It throws when a request is cut short, which crash tests do.
			cmd.Env = append(cmd.Environ(), "NODE_OPTIONS=--import=data:text/javascript,process.on('uncaughtException',console.error)")
		}
		return cmd, err
	},
	url:    httpURL,
	banner: "listening at",
	ready:  acceptingHTTP,
}}

func httpURL(port string) string { return "http://" + host + ":" + port }

func acceptingHTTP(url string) error { return accepting(strings.TrimPrefix(url, "http://")) }

func answersOK(url string) error {
	client := http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", url, response.Status)
	}
	return nil
}
