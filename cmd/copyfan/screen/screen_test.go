package screen

import (
	"testing"
	"time"
)

func TestProgress(t *testing.T) {
	if got, want := progress(25e6, 100e6, 9000, 10*time.Second), "[====            ] 25% 9000 rows, 2.5 MB/s, 30s left"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got, want := progress(25e6, -1, 1, 10*time.Second), "1 row, 2.5 MB/s"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
