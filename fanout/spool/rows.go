package spool

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"copyfan/targets"
)

// memoryBytes of a load's rows wait in memory, so that a small load need not touch the disk.
const memoryBytes = 1 << 20

// Rows is a sequence of segments, each one batch. Once the last is appended,
// any number of goroutines may read.
type Rows struct {
	dir      *Dir
	name     string
	inMemory bool // never goes to disk
	file     *File
	segments []segment
	rows     int
	frame    []byte

	parity       parity // of the file so far, until it is stored
	covered      int64  // bytes that the parity file covers
	repairing    sync.Mutex
	beyondRepair bool
}

type segment struct {
	firstRow int
	offset   int64
	length   int
	frame    []byte // until it is on disk
}

// NewRows starts a file of rows, in place of any by that name.
func (d *Dir) NewRows(name string) *Rows { return &Rows{dir: d, name: name} }

// MemoryRows returns rows that are never written to disk.
func MemoryRows() *Rows { return &Rows{inMemory: true} }

// OpenRows opens rows that were synced, and that have so many segments.
func (d *Dir) OpenRows(name string, segments int) (*Rows, error) {
	r := d.NewRows(name)
	if segments == 0 {
		return r, nil
	}
	err := d.fetch(name)
	if err != nil {
		return nil, err
	}
	if r.file, err = d.file(name, os.O_CREATE); err != nil { // a missing file is a damaged one
		return nil, err
	}
	r.repair() // first, since the headers are read without their checksums
	info, err := r.file.file.Stat()
	if err != nil {
		return nil, failure(err)
	}
	r.file.size = info.Size()
	d.spool.used.Add(info.Size())
	var offset int64
	var head [frameHeader + 4]byte
	for range segments {
		if r.file.ReadAt(head[:], offset) != nil || string(head[:4]) != magic {
			return nil, damaged(name)
		}
		s := segment{firstRow: r.rows, offset: offset, length: frameHeader + int(order.Uint32(head[4:]))}
		if offset += int64(s.length); offset > info.Size() {
			return nil, damaged(name)
		}
		r.segments = append(r.segments, s)
		r.rows += int(order.Uint32(head[frameHeader:]))
	}
	return r, nil
}

// Len is the number of segments.
func (r *Rows) Len() int { return len(r.segments) }

// Count is the number of rows.
func (r *Rows) Count() int { return r.rows }

// FirstRow is the number of rows before a segment.
func (r *Rows) FirstRow(segment int) int { return r.segments[segment].firstRow }

// Append adds a batch as one segment.
func (r *Rows) Append(b *targets.Batch) error {
	r.frame = seal(appendSegment(newFrame(r.frame), b))
	s := segment{firstRow: r.rows, length: len(r.frame)}
	var err error
	switch {
	case r.inMemory:
		s.frame, r.frame = r.frame, nil
	case r.file == nil && r.dir.memory.Load()+int64(s.length) <= memoryBytes:
		r.dir.memory.Add(int64(s.length))
		s.frame, r.frame = r.frame, nil
	default:
		if err = r.spill(); err == nil {
			s.offset, err = r.write(r.frame)
		}
	}
	r.segments = append(r.segments, s)
	r.rows += b.Len()
	return err
}

func (r *Rows) write(frame []byte) (offset int64, err error) {
	if !r.file.scratch {
		r.parity.add(frame)
	}
	return r.file.Append(frame)
}

// Finish frees the memory that appending took.
func (r *Rows) Finish() {
	r.frame = nil
	_ = r.storeParity() // Sync tries again
}

// spill creates the file, and moves to it the segments that wait in memory.
func (r *Rows) spill() (err error) {
	if r.file != nil {
		return nil
	}
	if r.file, err = r.dir.file(r.name, os.O_CREATE|os.O_TRUNC); err != nil {
		return err
	}
	for i := range r.segments {
		s := &r.segments[i]
		if s.offset, err = r.write(s.frame); err != nil {
			return err
		}
		r.dir.memory.Add(-int64(s.length))
		s.frame = nil
	}
	return nil
}

// Sync writes the rows to disk. They are durable after the directory's next durable Put.
func (r *Rows) Sync() error {
	if r.Len() == 0 {
		return nil
	}
	if err := r.spill(); err != nil {
		return err
	}
	if err := r.completeParity(); err != nil {
		return err
	}
	if err := r.file.sync(); err != nil {
		return err
	}
	return r.dir.upload(r.name, r.file.file, r.file.size)
}

// Remove deletes the rows.
func (r *Rows) Remove() {
	if r.file != nil {
		r.file.Remove()
		r.dir.RemoveRows(r.name)
	}
}

// RemoveRows deletes rows that are not open. What it cannot delete goes with the directory.
func (d *Dir) RemoveRows(name string) {
	for _, file := range []string{name, parityFile(name)} {
		_ = os.Remove(filepath.Join(d.path, file))
	}
}

// Reader reads segments into memory that it reuses.
type Reader struct {
	frame []byte
	batch targets.Batch
}

// Read returns a segment, which is read-only and lives until the next call.
func (rd *Reader) Read(r *Rows, segment int) (*targets.Batch, error) {
	b, err := rd.read(r, segment)
	if err != nil && r.file != nil {
		r.repair()
		return rd.read(r, segment)
	}
	return b, err
}

func (rd *Reader) read(r *Rows, segment int) (*targets.Batch, error) {
	s := r.segments[segment]
	frame := s.frame
	if frame == nil {
		rd.frame = slices.Grow(rd.frame[:0], s.length)[:s.length]
		if err := r.file.ReadAt(rd.frame, s.offset); errors.Is(err, io.ErrUnexpectedEOF) {
			return nil, damaged(r.name)
		} else if err != nil {
			return nil, err
		}
		frame = rd.frame
	}
	if body, ok := unseal(frame); !ok || !readSegment(body, &rd.batch) {
		return nil, damaged(r.name)
	}
	return &rd.batch, nil
}
