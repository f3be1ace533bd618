// Package awsconf loads the AWS SDK's settings the same way for every service.
package awsconf

import (
	"context"
	"fmt"
	"regexp"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
)

var hostName = regexp.MustCompile(`(?i)\.(amazonaws\.com(\.cn)?|on\.aws|api\.aws)\.?$`)

// IsHost reports whether a host name is one of AWS's.
func IsHost(name string) bool { return hostName.MatchString(name) }

// Load reads the SDK's default settings and credential chain. A region or an endpoint
// that is not empty overrides them. Credentials are fetched on first use.
func Load(region, endpoint string) (aws.Config, error) {
	// Only as an option does the endpoint win over one service's own, as in AWS_ENDPOINT_URL_S3.
	cfg, err := config.LoadDefaultConfig(context.Background(), config.WithRegion(region), config.WithBaseEndpoint(endpoint))
	if err != nil {
		return cfg, fmt.Errorf("reading the AWS settings: %w", err)
	}
	if endpoint != "" {
		cfg.BaseEndpoint = &endpoint // even under AWS_IGNORE_CONFIGURED_ENDPOINT_URLS
	}
	return cfg, nil
}
