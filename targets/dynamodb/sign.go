package dynamodb

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/smithy-go/encoding/httpbinding"
)

const (
	algorithm   = "AWS4-HMAC-SHA256"
	contentType = "application/x-amz-json-1.0"
)

// signer makes requests with version 4 signatures. Within one second, those of one operation
// differ only in their bodies, so the rest is worked out once. The SDK's signer, which the
// tests compare it with, starts afresh each time and took a tenth of a load's CPU.
type signer struct {
	credentials aws.Credentials
	operation   string
	second      int64

	request http.Request // without body and authorization
	key     []byte

	// What is signed, around the body's length and before its digest.
	beforeLength, beforeDigest string
	beforeHash, authorization  string
}

func newSigner(endpoint url.URL, region string, credentials aws.Credentials, operation string, now time.Time) *signer {
	date, target := now.UTC().Format("20060102T150405Z"), "DynamoDB_20120810."+operation
	scope := date[:len("20060102")] + "/" + region + "/dynamodb/aws4_request"
	host := strings.TrimSuffix(endpoint.Host, map[string]string{"http": ":80", "https": ":443"}[endpoint.Scheme])
	header := http.Header{"Content-Type": {contentType}, "X-Amz-Date": {date}, "X-Amz-Target": {target}, "User-Agent": {"copyfan"}}
	names, values := "content-length;content-type;host;x-amz-date;", "content-type:"+contentType+"\nhost:"+host+"\nx-amz-date:"+date+"\n"
	if token := credentials.SessionToken; token != "" {
		header.Set("X-Amz-Security-Token", token)
		names, values = names+"x-amz-security-token;", values+"x-amz-security-token:"+strings.Join(strings.Fields(token), " ")+"\n"
	}
	names, values = names+"x-amz-target", values+"x-amz-target:"+target+"\n"
	endpoint.RawQuery = strings.ReplaceAll(endpoint.Query().Encode(), "+", "%20")

	key := []byte("AWS4" + credentials.SecretAccessKey)
	for part := range strings.SplitSeq(scope, "/") {
		key = mac(key, []byte(part))
	}
	return &signer{
		credentials: credentials, operation: operation, second: now.Unix(), key: key,
		request:       http.Request{Method: http.MethodPost, URL: &endpoint, Host: host, Header: header},
		beforeLength:  "POST\n" + httpbinding.EscapePath(cmp.Or(endpoint.EscapedPath(), "/"), false) + "\n" + endpoint.RawQuery + "\ncontent-length:",
		beforeDigest:  "\n" + values + "\n" + names + "\n",
		beforeHash:    algorithm + "\n" + date + "\n" + scope + "\n",
		authorization: algorithm + " Credential=" + credentials.AccessKeyID + "/" + scope + ", SignedHeaders=" + names + ", Signature=",
	}
}

func (s *signer) serves(credentials aws.Credentials, operation string, now time.Time) bool {
	return s.second == now.Unix() && s.operation == operation && s.credentials == credentials
}

// newRequest takes a body that is not empty.
func (s *signer) newRequest(ctx context.Context, body []byte) *http.Request {
	text := make([]byte, 0, len(s.beforeLength)+len(s.beforeDigest)+96)
	text = strconv.AppendInt(append(text, s.beforeLength...), int64(len(body)), 10)
	digest := sha256.Sum256(body)
	digest = sha256.Sum256(hex.AppendEncode(append(text, s.beforeDigest...), digest[:]))
	signature := mac(s.key, hex.AppendEncode(append(text[:0], s.beforeHash...), digest[:]))

	request := s.request.WithContext(ctx)
	request.Header = maps.Clone(request.Header)
	request.Header["Authorization"] = []string{s.authorization + hex.EncodeToString(signature)}
	request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return request
}

func mac(key, text []byte) []byte {
	h := hmac.New(sha256.New, key)
	h.Write(text)
	return h.Sum(nil)
}
