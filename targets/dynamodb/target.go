// Package dynamodb loads rows into Amazon DynamoDB as typed items.
//
// Describe learns a table's layout. A plan binds columns to attributes, and the encoder
// writes them as DynamoDB JSON. Items travel through client, which sends ready-made
// bodies; calls about whole tables go through the SDK.
package dynamodb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	sdk "github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"copyfan/internal/awsconf"
	"copyfan/targets"
	"copyfan/targets/s3stage"
)

const (
	maxWriters     = 128
	defaultTimeout = 30 * time.Second
	coldWriteUnits = 4000
)

var accountID = regexp.MustCompile(`^\d{12}$`)

// Config is a target's settings.
type Config struct {
	Region   string `yaml:"region"`
	Endpoint string `yaml:"endpoint"`
	// RequestTimeout bounds one request, and how long one is sent again while it is throttled.
	RequestTimeout time.Duration `yaml:"request_timeout"`
	// Staging is where in S3 bulk imports go through.
	Staging s3stage.Config `yaml:",inline"`
	// BucketOwner is the account that the staging bucket belongs to, if that is another.
	BucketOwner string `yaml:"staging_bucket_owner"`
	// WarmWriteUnits is the rate that a table which a client creates takes from its start.
	WarmWriteUnits int64 `yaml:"warm_write_units"`
}

// Target is DynamoDB in one region of one account.
type Target struct {
	sdk    *sdk.Client
	client *client
	stage  *s3stage.Store // nil without Config.Staging

	bucketOwner    *string
	warmWriteUnits int64

	slots sync.Map // by table, a chan struct{} that bounds its requests for single items

	mu       sync.Mutex
	layouts  map[string]*layout // by table, as last described
	pacers   map[pacerKey]*pacer
	ceilings map[string]*ceiling // by table
}

// New returns a target. It does no network I/O.
func New(cfg Config) (*Target, error) {
	if u, err := url.Parse(cfg.Endpoint); cfg.Endpoint != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
		return nil, errors.New("endpoint must be an http:// or https:// URL")
	}
	if cfg.RequestTimeout < 0 {
		return nil, errors.New("request_timeout must not be negative")
	}
	if cfg.BucketOwner != "" && !accountID.MatchString(cfg.BucketOwner) {
		return nil, errors.New("staging_bucket_owner must be an account's id of 12 digits")
	}
	if cfg.WarmWriteUnits != 0 && cfg.WarmWriteUnits < coldWriteUnits {
		return nil, fmt.Errorf("warm_write_units must be at least %d, which every new table takes", coldWriteUnits)
	}
	settings, err := awsconf.Load(cfg.Region)
	if err != nil {
		return nil, err
	}
	if settings.Region == "" {
		return nil, errors.New("region is missing, and the AWS settings name none")
	}
	timeout := cmp.Or(cfg.RequestTimeout, defaultTimeout)
	transport := newTransport(settings)
	t := &Target{layouts: map[string]*layout{}, pacers: map[pacerKey]*pacer{}, ceilings: map[string]*ceiling{}, warmWriteUnits: cfg.WarmWriteUnits}
	if cfg.BucketOwner != "" {
		t.bucketOwner = &cfg.BucketOwner
	}
	t.sdk = sdk.NewFromConfig(settings, func(o *sdk.Options) {
		o.BaseEndpoint = awsconf.Endpoint(cfg.Endpoint, o.BaseEndpoint)
		o.HTTPClient = &http.Client{Transport: transport, Timeout: timeout, CheckRedirect: refuseRedirect}
		o.Retryer = awsconf.Retryer(settings, func(r *retry.StandardOptions) {
			r.MaxAttempts = maxStalls + 1
			r.Backoff = retry.BackoffDelayerFunc(func(attempt int, _ error) (time.Duration, error) { return backoff(attempt), nil })
		})
	})
	t.client = newClient(t.sdk.Options(), transport, timeout)
	if cfg.Staging != (s3stage.Config{}) {
		if t.stage, err = s3stage.New(cfg.Staging, settings.Region); err != nil {
			return nil, err
		}
	}
	return t, nil
}

func refuseRedirect(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

// newTransport keeps the SDK's proxy and certificate settings, with a connection for every request in flight.
func newTransport(settings aws.Config) *http.Transport {
	base, ok := settings.HTTPClient.(*awshttp.BuildableClient)
	if !ok {
		base = awshttp.NewBuildableClient()
	}
	transport := base.GetTransport()
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost = maxItemRequests, maxItemRequests
	transport.WriteBufferSize = 32 << 10 // most requests then take one system call
	transport.DisableCompression = true  // the checksum covers the bytes as they were sent
	return transport
}

// Traits implements targets.Target.
func (t *Target) Traits() targets.Traits {
	return targets.Traits{
		MaxTxRows: 8 * maxWriteItems, MaxTxBytes: 256 << 10, MaxWriters: maxWriters, FirstWriters: 32,
		Schemaless: true, EquatesDocuments: true, CountsByRows: true,
	}
}

// Unmark implements targets.Target. Only a bulk import leaves anything to remove.
func (t *Target) Unmark(ctx context.Context, loads []string) error {
	if t.stage == nil {
		return nil
	}
	return t.stage.RemoveLoads(ctx, loads)
}

// Close implements targets.Target.
func (t *Target) Close() error {
	t.client.transport.CloseIdleConnections()
	return nil
}

// The engine finds these by assertion.
var (
	_ targets.PutStore  = (*Target)(nil)
	_ targets.Editor    = (*Target)(nil)
	_ targets.Defaulter = (*Target)(nil)
)
