package spool

import (
	"cmp"
	"crypto/rand"
	"io"
	"os"
	"sync"
)

// syncAheadBytes is how far a file grows before it is synced in the background. The disk then works
// while rows still arrive, which leaves little for the sync at the commit. To start write-back
// is not enough: it would only fill the disk's own cache.
const syncAheadBytes = 4 << 20

// File is a file that only grows, and counts against the quota while it is open.
// One goroutine appends; any may read what was appended.
type File struct {
	dir     *Dir
	file    *os.File
	size    int64
	scratch bool // it need never reach the disk
	closed  sync.Once

	syncedAhead int64 // the size when the last sync in the background began
	syncing     sync.Mutex
	syncErr     error
}

func (d *Dir) file(name string, flags int) (*File, error) {
	file, err := d.open(name, flags|os.O_RDWR)
	if err != nil {
		return nil, failure(err)
	}
	f := &File{dir: d, file: file}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.files == nil {
		d.files = map[*File]struct{}{}
	}
	d.files[f] = struct{}{}
	return f, nil
}

// Scratch returns a file for work in progress, which Remove deletes.
func (d *Dir) Scratch() (*File, error) {
	if d.private {
		return d.nameless()
	}
	f, err := d.file("scratch-"+rand.Text(), os.O_CREATE)
	if err == nil {
		f.scratch = true
	}
	return f, err
}

// Append writes at the end, and returns where.
func (f *File) Append(data []byte) (offset int64, err error) {
	if err := f.dir.spool.reserve(int64(len(data))); err != nil {
		return 0, err
	}
	offset = f.size
	f.size += int64(len(data))
	_, err = f.file.WriteAt(data, offset)
	if !f.scratch && f.size-f.syncedAhead >= syncAheadBytes && f.syncing.TryLock() {
		f.syncedAhead = f.size
		go f.syncAndUnlock() //nolint:errcheck // sync returns it
	}
	return offset, failure(err)
}

// syncAndUnlock keeps the first error, since the system reports a lost write to only one sync.
func (f *File) syncAndUnlock() error {
	defer f.syncing.Unlock()
	f.syncErr = cmp.Or(f.syncErr, f.file.Sync())
	return failure(f.syncErr)
}

// sync returns once all that was appended is on disk.
func (f *File) sync() error {
	f.syncing.Lock()
	return f.syncAndUnlock()
}

// ReadAt fills dst from an offset.
func (f *File) ReadAt(dst []byte, offset int64) error {
	_, err := f.file.ReadAt(dst, offset)
	if err == io.EOF {
		err = io.ErrUnexpectedEOF
	}
	return failure(err)
}

// Remove closes and deletes the file. What it cannot delete goes with the directory.
func (f *File) Remove() {
	f.close()
	_ = os.Remove(f.file.Name())
}

func (f *File) close() {
	f.closed.Do(func() {
		f.dir.spool.used.Add(-f.size)
		_ = f.file.Close() // whatever had to last was synced
	})
}
