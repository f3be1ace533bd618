package dynamodb

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httputil"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"pgregory.net/rapid"
)

func TestRequestsAreSignedAsTheSDKSignsThem(t *testing.T) {
	endpoints := []string{
		"https://dynamodb.eu-west-1.amazonaws.com", "https://123456789012.ddb.eu-west-1.amazonaws.com/", "http://127.0.0.1:8000",
		"https://db.example:443", "http://db.example:80", "http://db.example:443", "http://[::1]:8000/a b/é~/", "http://db.example/x?b=1+2&a=%2F",
	}
	rapid.Check(t, func(t *rapid.T) {
		secret := rapid.StringMatching(`[A-Za-z0-9/+=]{1,80}`)
		credentials := aws.Credentials{AccessKeyID: "AKID", SecretAccessKey: secret.Draw(t, "secret"), SessionToken: rapid.OneOf(rapid.Just(""), secret).Draw(t, "token")}
		now := time.Unix(rapid.Int64Range(0, 1<<32).Draw(t, "now"), 0).In(time.FixedZone("", 11*3600))
		body := rapid.SliceOfN(rapid.Byte(), 1, 300).Draw(t, "body")
		want, err := http.NewRequestWithContext(t.Context(), http.MethodPost, rapid.SampledFrom(endpoints).Draw(t, "endpoint"), bytes.NewReader(body))
		if err != nil {
			t.Fatal(err)
		}
		s := newSigner(*want.URL, "eu-west-1", credentials, "Scan", now)
		s.newRequest(t.Context(), []byte("an earlier one"))
		got := s.newRequest(t.Context(), body)

		want.Header = http.Header{"Content-Type": {"application/x-amz-json-1.0"}, "X-Amz-Target": {"DynamoDB_20120810.Scan"}, "User-Agent": {"copyfan"}}
		if err := v4.NewSigner().SignHTTP(t.Context(), credentials, want, fmt.Sprintf("%x", sha256.Sum256(body)), "dynamodb", "eu-west-1", now); err != nil {
			t.Fatal(err)
		}
		var sent [2][]byte
		for i, request := range []*http.Request{got, want} {
			if sent[i], err = httputil.DumpRequest(request, true); err != nil {
				t.Fatal(err)
			}
		}
		if got.ContentLength != want.ContentLength || !bytes.Equal(sent[0][bytes.IndexByte(sent[0], '\n'):], sent[1][bytes.IndexByte(sent[1], '\n'):]) || *got.URL != *want.URL {
			t.Fatalf("got\n%s\nwant\n%s", sent[0], sent[1])
		}

		renewed := credentials
		renewed.SessionToken += "2"
		if !s.serves(credentials, "Scan", now) || s.serves(renewed, "Scan", now) || s.serves(credentials, "Query", now) || s.serves(credentials, "Scan", now.Add(time.Second)) {
			t.Fatal("a signer must serve exactly what it was made for")
		}
	})
}
