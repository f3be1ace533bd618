package spool

import (
	"os"

	"golang.org/x/sys/unix"
)

// startWriteback has the disk work while rows still arrive, which leaves
// little for the sync at commit. It acts once for each window of the file.
func startWriteback(file *os.File, offset int64, length int) {
	const window = 2 << 20
	if from, to := offset/window, (offset+int64(length))/window; to > from {
		_ = unix.SyncFileRange(int(file.Fd()), from*window, (to-from)*window, unix.SYNC_FILE_RANGE_WRITE) // only a hint
	}
}
