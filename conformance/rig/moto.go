package rig

import (
	"os"
	"os/exec"
	"testing"
)

// Moto returns the endpoint of the shared moto, for S3 with its events, SQS, SNS and EventBridge. Name things with Unique.
func Moto(t testing.TB) string { t.Helper(); UseAWSEnv(); return moto.url(t) }

var moto = &shared{variable: "COPYFAN_RIG_MOTO", recipe: recipe{
	command: func(_, port string) (*exec.Cmd, error) {
		cmd, err := command("moto_server", "-H", host, "-p", port)
		if err == nil {
			cmd.Env = append(os.Environ(), AWSEnv...)
		}
		return cmd, err
	},
	url:    httpURL,
	banner: "Running on",
	ready:  acceptingHTTP,
}}
