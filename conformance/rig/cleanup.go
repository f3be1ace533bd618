package rig

import "testing"

// Cleanup calls end when the test ends, and fails the test on an error. No cleanup may call Fatal:
// after parallel subtests, that fails the package without naming the test or printing why.
func Cleanup(t testing.TB, end func() error) {
	t.Helper()
	t.Cleanup(func() {
		if err := end(); err != nil {
			t.Errorf("cleaning up: %v", err)
		}
	})
}
