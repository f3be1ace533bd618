// Package spool keeps on disk what a load needs in order to outlive its process.
//
// Each load has one directory, named ID.FENCE.OWNER. A replica takes a load over by
// renaming the directory, which only one can do, and after which every path that the
// former owner holds is dead. That fence needs no ledger.
package spool

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"

	"copyfan/internal/pgerr"
)

// Spool is the directory that holds every load's.
type Spool struct {
	// Repaired, if set before the spool is used, is told of each file that was damaged and has been mended.
	Repaired func(load, file string)

	root   string
	quota  int64
	bucket *Bucket
	used   atomic.Int64
	tidied atomic.Int64 // the hour in which old notes were last dropped
}

// Open creates the directory if need be. The quota, in bytes, bounds what this process
// writes there; with zero only the disk does. The bucket may be nil.
func Open(root string, quota int64, bucket *Bucket) (*Spool, error) {
	if err := os.MkdirAll(root, 0o700); err != nil {
		return nil, fmt.Errorf("creating the spool: %w", err)
	}
	return &Spool{root: root, quota: quota, bucket: bucket}, nil
}

// Used is the number of bytes that count against the quota.
func (s *Spool) Used() int64 { return s.used.Load() }

// Room is how many more it may take.
func (s *Spool) Room() int64 { return cmp.Or(s.quota, math.MaxInt64) - s.Used() }

// Entry is a load's directory as a listing found it.
type Entry struct {
	ID    string
	Fence int64
	Owner string
}

func (e Entry) name() string { return fmt.Sprintf("%s.%d.%s", e.ID, e.Fence, e.Owner) }

func parseEntry(name string) (Entry, bool) {
	parts := strings.SplitN(name, ".", 3)
	if len(parts) < 3 || strings.ContainsAny(name, `/\`) {
		return Entry{}, false
	}
	fence, err := strconv.ParseInt(parts[1], 10, 64)
	return Entry{ID: parts[0], Fence: fence, Owner: parts[2]}, err == nil
}

func (s *Spool) path(e Entry) string { return filepath.Join(s.root, e.name()) }

// List returns the IDs of the loads that have a directory, here or in the bucket.
func (s *Spool) List() (ids []string, err error) {
	local, err := s.listLocal()
	if err == nil && s.bucket != nil {
		ids, err = s.bucket.list(ownerKey(""))
	}
	for _, entry := range local {
		ids = append(ids, entry.ID)
	}
	slices.Sort(ids)
	return slices.Compact(ids), err
}

func (s *Spool) listLocal() (entries []Entry, err error) {
	files, err := os.ReadDir(s.root)
	for _, file := range files {
		if entry, ok := parseEntry(file.Name()); ok && file.IsDir() {
			entries = append(entries, entry)
		}
	}
	return entries, failure(err)
}

// Locate returns a load's directory, or nil if it has none.
func (s *Spool) Locate(id string) (*Entry, error) {
	local, err := s.listLocal()
	if err != nil {
		return nil, err
	}
	local = slices.DeleteFunc(local, func(entry Entry) bool { return entry.ID != id })
	if s.bucket == nil {
		return last(local), nil
	}
	return s.locateInBucket(id, local)
}

// last returns the entry with the highest fence. A former owner that woke may have made a directory of its own.
func last(entries []Entry) *Entry {
	if len(entries) == 0 {
		return nil
	}
	return new(slices.MaxFunc(entries, func(a, b Entry) int { return cmp.Compare(a.Fence, b.Fence) }))
}

// New returns a load's directory, which is made when something is first written to it.
func (s *Spool) New(e Entry) *Dir {
	d := &Dir{spool: s, entry: e, path: s.path(e)}
	if s.bucket != nil {
		_, err := os.Stat(filepath.Join(d.path, mirroredFile))
		d.mirrored.Store(err == nil)
	}
	return d
}

// Take moves a load's directory to a new fence and owner.
func (s *Spool) Take(from, to Entry) (d *Dir, err error) {
	var inBucket bool
	if s.bucket != nil {
		if inBucket, err = s.takeInBucket(from, to); err != nil {
			return nil, err
		}
	}
	d = s.New(to)
	err = os.Rename(s.path(from), d.path)
	d.made.Store(err == nil)
	if inBucket {
		return d, d.markMirrored() // what is not here comes from the bucket when it is needed
	}
	return d, failure(err)
}

const fullHint = "Free disk space, raise spool.quota, or set commit: stream for loads larger than the disk."

func (s *Spool) reserve(bytes int64) error {
	if used := s.used.Add(bytes); s.quota > 0 && used > s.quota {
		s.used.Add(-bytes)
		return pgerr.New(pgerr.DiskFull, "the spool is full: its quota is %d bytes", s.quota).WithHint(fullHint)
	}
	return nil
}

// failure words a file system's error for a client.
func failure(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return pgerr.New(pgerr.DiskFull, "the spool's disk is full").WithHint(fullHint).WithCause(err)
	}
	cause := err
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		cause = fmt.Errorf("%s %s: %w", pathErr.Op, filepath.Base(pathErr.Path), pathErr.Err)
	}
	return pgerr.New(pgerr.IOError, "the spool failed: %v", cause).WithCause(err)
}

func damaged(name string) error {
	return pgerr.New(pgerr.DataCorrupted, "spool file %s is damaged", name)
}
