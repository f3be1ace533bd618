package filestore

import (
	"bufio"
	"context"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/zip"

	"copyfan/internal/pgerr"
)

const (
	maxZipDirectoryBytes = 32 << 20
	maxZipHeaderBytes    = 256 << 10 // around a member's data: its name, its extra fields and its checksum
	zipEncrypted         = 1         // a bit of a member's flags
)

// Unzip puts the members of each zip archive in its place, in the order of their names.
// It refuses a list that would load a file twice.
func (f Finder) Unzip(ctx context.Context, objects []Object) (all []Object, err error) {
	for _, o := range objects {
		members := []Object{o}
		if strings.EqualFold(path.Ext(o.Name), ".zip") && o.Size != UnknownSize {
			if members, err = f.members(ctx, o); err != nil {
				return nil, err
			}
		}
		if all = append(all, members...); len(all) > MaxObjects {
			return nil, tooMany("the load")
		}
	}
	return all, Distinct(all)
}

func (f Finder) members(ctx context.Context, o Object) ([]Object, error) {
	stored := &archive{object: o}
	stored.allow(ctx, maxZipDirectoryBytes)
	defer stored.Close()
	directory, err := zip.NewReader(stored, o.Size)
	if err != nil {
		return nil, damaged(o.Name, "zip", err)
	}
	found := listing{location: o.Name}
	for _, file := range directory.File {
		member := Object{Name: o.Name + "/" + file.Name, Size: int64(file.UncompressedSize64), ETag: o.ETag, zipped: true}
		member.open = func(ctx context.Context, _, _ int64, _ int) (io.ReadCloser, error) {
			return stored.openMember(ctx, member.Name, file)
		}
		if file.FileInfo().IsDir() {
			continue
		}
		if err := found.add(member); err != nil {
			return nil, err
		}
	}
	members, err := found.finish(f)
	if err == nil && slices.ContainsFunc(directory.File, func(file *zip.File) bool { return file.Flags&zipEncrypted != 0 }) {
		err = pgerr.New(pgerr.FeatureNotSupported, "%s is encrypted", o.Name).WithHint("Unpack it with its password first.")
	}
	return members, err
}

// An archive lets the library read a zip file at any offset, and serves reads that follow each other from one
// download. So only one member can be open at a time.
type archive struct {
	object Object
	start  func(offset int64) (io.ReadCloser, error)
	left   int64 // of the bytes that are allowed

	download io.Closer
	buffered *bufio.Reader
	offset   int64
}

// allow prepares for reads of at most so many bytes in all.
func (a *archive) allow(ctx context.Context, length int64) {
	a.left = length
	a.start = func(offset int64) (io.ReadCloser, error) {
		return a.object.Range(ctx, offset, min(length, a.object.Size-offset), streamBufferBytes)
	}
}

func (a *archive) ReadAt(p []byte, offset int64) (int, error) {
	if offset < 0 || offset >= a.object.Size {
		return 0, io.EOF
	}
	if a.left -= int64(len(p)); a.left < 0 {
		return 0, pgerr.New(pgerr.ProgramLimitExceeded, "the directory of %s is longer than the limit of %d bytes", a.object.Name, maxZipDirectoryBytes).
			WithHint("Unpack it, or load its files in parts.")
	}
	if err := a.seek(offset); err != nil {
		return 0, err
	}
	n, err := io.ReadFull(a.buffered, p[:min(int64(len(p)), a.object.Size-offset)])
	a.offset += int64(n)
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

func (a *archive) seek(offset int64) error {
	if gap := offset - a.offset; a.download != nil && gap >= 0 && gap <= int64(a.buffered.Buffered()) {
		a.offset = offset
		_, err := a.buffered.Discard(int(gap))
		return err
	}
	_ = a.Close()
	r, err := a.start(offset)
	if err == nil {
		a.download, a.buffered, a.offset = r, bufio.NewReaderSize(r, readBytes), offset
	}
	return err
}

func (a *archive) Close() error {
	download := a.download
	if a.download = nil; download == nil {
		return nil
	}
	return download.Close()
}

func (a *archive) openMember(ctx context.Context, name string, file *zip.File) (io.ReadCloser, error) {
	a.allow(ctx, int64(min(file.CompressedSize64, uint64(a.object.Size)))+maxZipHeaderBytes)
	content, err := file.Open()
	if err != nil {
		_ = a.Close()
		return nil, damaged(name, "zip", err)
	}
	return &stream{name: name, codec: "zip", content: content, stored: a}, nil
}
