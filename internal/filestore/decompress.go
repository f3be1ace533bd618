package filestore

import (
	"bufio"
	"compress/bzip2"
	"context"
	"errors"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"copyfan/internal/pgerr"
)

const (
	streamBufferBytes = 16 << 20
	readBytes         = 32 << 10
	maxWindowBytes    = 128 << 20 // the most that the zstd command takes without being asked, and twice that of xz -9
)

type codec struct {
	name       string
	extensions []string
	magic      string // no text starts with it; ? is any byte
	open       func(io.Reader) (io.ReadCloser, error)
}

const maxMagicBytes = 10

var codecs = []codec{
	{"gzip", []string{".gz", ".gzip"}, "\x1f\x8b", func(r io.Reader) (io.ReadCloser, error) { return gzip.NewReader(r) }},
	{"zstd", []string{".zst", ".zstd"}, "\x28\xb5\x2f\xfd", openZstd},
	{"xz", []string{".xz"}, "\xfd7zXZ\x00", openXZ},
	{"bzip2", []string{".bz2"}, "BZh?1AY&SY", func(r io.Reader) (io.ReadCloser, error) {
		return io.NopCloser(bzip2.NewReader(r)), nil
	}},
}

func openZstd(r io.Reader) (io.ReadCloser, error) {
	d, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindowBytes))
	if err != nil {
		return nil, err
	}
	return d.IOReadCloser(), nil
}

func (c *codec) begins(head []byte) bool {
	for i, b := range []byte(c.magic) {
		if i == len(head) || b != head[i] && b != '?' {
			return false
		}
	}
	return true
}

func codecNamed(name string) *codec {
	for i := range codecs {
		if slices.Contains(codecs[i].extensions, strings.ToLower(path.Ext(name))) {
			return &codecs[i]
		}
	}
	return nil
}

// Stream returns the object's content, unpacked if its name or its first bytes show that it is compressed.
func (o Object) Stream(ctx context.Context) (io.ReadCloser, error) {
	stored, err := o.Range(ctx, 0, o.Size, streamBufferBytes)
	if err != nil {
		return nil, err
	}
	s := &stream{name: o.Name, stored: stored}
	if err := s.start(stored); err != nil {
		_ = stored.Close()
		return nil, err
	}
	return s, nil
}

type stream struct {
	name    string
	codec   string // empty if the content is stored as it is
	stored  io.Closer
	content io.ReadCloser
}

func (s *stream) start(stored io.Reader) error {
	buffered := bufio.NewReaderSize(stored, readBytes)
	head, err := buffered.Peek(maxMagicBytes)
	if err != nil && err != io.EOF {
		return err
	}
	packing := codecNamed(s.name)
	if i := slices.IndexFunc(codecs, func(c codec) bool { return c.begins(head) }); i >= 0 {
		packing = &codecs[i]
	}
	if packing == nil {
		s.content = io.NopCloser(buffered)
		return nil
	}
	s.codec = packing.name
	if len(head) < len(packing.magic) { // zstd takes an empty input for an empty file
		return damaged(s.name, s.codec, io.ErrUnexpectedEOF)
	}
	if s.content, err = packing.open(buffered); err != nil {
		return damaged(s.name, s.codec, err)
	}
	return nil
}

func (s *stream) Read(p []byte) (int, error) {
	n, err := s.content.Read(p)
	if err != nil && s.codec != "" && err != io.EOF {
		err = damaged(s.name, s.codec, err)
	}
	return n, err
}

func (s *stream) Close() error {
	_ = s.content.Close() // it only repeats what Read has reported
	return s.stored.Close()
}

// damaged describes an error of a decompressor.
func damaged(name, codec string, err error) error {
	if _, fromBelow := errors.AsType[*pgerr.Error](err); fromBelow {
		return err
	}
	if errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		return pgerr.New(pgerr.ProgramLimitExceeded, "%s needs a zstd window of more than %d bytes, or is damaged", name, maxWindowBytes).
			WithHint("Compress the file without --long.")
	}
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return pgerr.New(pgerr.IOError, "%s is cut short: its %s data stops before its end", name, codec).
			WithHint("The program that wrote or copied it probably did not finish.")
	}
	return pgerr.New(pgerr.IOError, "%s is not valid %s data: %v", name, codec, err)
}
