package spool

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
)

// Dir is one load's directory. It is safe for concurrent use.
type Dir struct {
	spool          *Spool
	path           string
	entry          Entry
	made, mirrored atomic.Bool
	private        bool

	mu     sync.Mutex
	files  map[*File]struct{}
	memory atomic.Int64 // bytes of rows that are not on disk yet

	logging sync.Mutex
	log     *os.File // the one last written
}

// Made reports whether anything was ever written.
func (d *Dir) Made() bool { return d.made.Load() }

// Lost reports whether another process has taken the directory over.
func (d *Dir) Lost() (bool, error) {
	if !d.Made() {
		return false, nil
	}
	switch _, err := os.Stat(d.path); {
	case errors.Is(err, fs.ErrNotExist):
		return true, nil
	case err != nil:
		return false, failure(err)
	}
	return d.lostInBucket()
}

func (d *Dir) open(name string, flags int) (*os.File, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if flags&os.O_CREATE != 0 && !d.Made() {
		if err := os.Mkdir(d.path, 0o700); err != nil {
			return nil, err
		}
		d.made.Store(true)
	}
	return os.OpenFile(filepath.Join(d.path, name), flags, 0o600)
}

// Put replaces a small file in one step. When durable, the file and everything
// synced before it will survive the machine.
func (d *Dir) Put(name string, data []byte, durable bool) error {
	file, err := d.open(name+".new", os.O_CREATE|os.O_TRUNC|os.O_WRONLY)
	if err != nil {
		return failure(err)
	}
	frame := seal(append(newFrame(nil), data...))
	_, err = file.Write(frame)
	if err == nil && durable {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), filepath.Join(d.path, name))
	}
	if err == nil && durable {
		err = errors.Join(syncDir(d.path), syncDir(d.spool.root))
	}
	if err == nil && (durable || d.mirrored.Load()) {
		return d.upload(name, bytes.NewReader(frame), int64(len(frame)))
	}
	return failure(err)
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// Get returns what Put stored, or an error that is fs.ErrNotExist.
func (d *Dir) Get(name string) ([]byte, error) {
	frame, err := os.ReadFile(filepath.Join(d.path, name))
	if errors.Is(err, fs.ErrNotExist) {
		var copied bytes.Buffer
		if err := d.download(&copied, name); err != nil {
			return nil, err
		}
		frame = copied.Bytes()
	} else if err != nil {
		return nil, failure(err)
	}
	body, ok := unseal(frame)
	if !ok {
		return nil, damaged(name)
	}
	return body, nil
}

// Log appends a line to a file, without syncing it.
func (d *Dir) Log(name, line string) error {
	d.logging.Lock()
	defer d.logging.Unlock()
	if d.log == nil || filepath.Base(d.log.Name()) != name {
		d.closeLog()
		var err error
		if d.log, err = d.open(name, os.O_CREATE|os.O_APPEND|os.O_WRONLY); err != nil {
			return failure(err)
		}
	}
	// The first newline parts the line from one that a crash cut short.
	_, err := d.log.WriteString("\n" + line + ";")
	return failure(err)
}

func (d *Dir) closeLog() {
	if d.log != nil {
		_ = d.log.Close() // a log may lag behind
		d.log = nil
	}
}

// Lines returns the whole lines that Log appended.
func (d *Dir) Lines(name string) ([]string, error) {
	data, err := os.ReadFile(filepath.Join(d.path, name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var lines []string
	for line := range bytes.SplitSeq(data, []byte("\n")) {
		if whole, ok := bytes.CutSuffix(line, []byte(";")); ok {
			lines = append(lines, string(whole))
		}
	}
	return lines, failure(err)
}

// Close closes the directory's files, and leaves them on disk.
func (d *Dir) Close() {
	d.logging.Lock()
	d.closeLog()
	d.logging.Unlock()
	d.mu.Lock()
	files := d.files
	d.files = nil
	d.mu.Unlock()
	for file := range files {
		file.close()
	}
}

// Empty removes every file but the named one.
func (d *Dir) Empty(keep string) error {
	d.Close()
	if !d.Made() {
		return nil
	}
	files, err := os.ReadDir(d.path)
	for _, file := range files {
		if file.Name() != keep && file.Name() != mirroredFile {
			err = errors.Join(err, os.Remove(filepath.Join(d.path, file.Name())))
		}
	}
	return cmp.Or(failure(err), d.removeCopies(keep))
}

// Remove removes the directory.
func (d *Dir) Remove() error {
	d.Close()
	if !d.Made() {
		return nil
	}
	if err := d.removeCopies(""); err != nil {
		return err
	}
	if d.mirrored.Load() {
		if err := d.spool.bucket.delete(ownerKey(d.entry.ID)); err != nil {
			return err
		}
	}
	return failure(os.RemoveAll(d.path))
}
