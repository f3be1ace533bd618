// Package rehearse is the part of `copyfan rehearse` that names no target: the job's process, its report, and its ledger.
package rehearse

import (
	"net"
	"os"
	"os/exec"
	"os/signal"
	"regexp"
	"slices"
	"syscall"
)

// Variable is set for the job, so that a copyfan command in it keeps away from the real targets.
const Variable = "COPYFAN_REHEARSAL"

// elsewhere matches the variables that would lead a client to another server, or make it insist on TLS.
var elsewhere = regexp.MustCompile(`^PG(HOSTADDR|SERVICE|SSL\w*|REQUIRESSL|CHANNELBINDING|GSSENCMODE)=`)

// Run runs a job with the PG variables pointing at an address.
func Run(command []string, address net.Addr) error {
	host, port, _ := net.SplitHostPort(address.String())
	job := exec.Command(command[0], command[1:]...)
	job.Stdin, job.Stdout, job.Stderr = os.Stdin, os.Stdout, os.Stderr
	job.Env = append(slices.DeleteFunc(os.Environ(), elsewhere.MatchString),
		"PGHOST="+host, "PGPORT="+port, "PGSSLMODE=disable", Variable+"=1")

	// The job decides when it ends. A terminal sends it the interrupt itself.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	defer close(signals)
	defer signal.Stop(signals)
	if err := job.Start(); err != nil {
		return err
	}
	go func() {
		for received := range signals {
			if received == syscall.SIGTERM {
				_ = job.Process.Signal(received)
			}
		}
	}()
	return job.Wait()
}
