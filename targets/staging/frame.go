package staging

import (
	"encoding/binary"
	"io"
	"slices"

	"github.com/DataDog/zstd"
	"github.com/cespare/xxhash/v2"
)

// A frame compresses into one zstd frame. That takes most of the time that staging does, and
// the reference library needs a third less of it than the one in Go, for the same size.
//
// Its binding cannot ask for the frame's checksum, which is what guards an object from here to
// its reader. So the frame adds that itself, as RFC 8878 has it in section 3.1.1.
type frame struct {
	out        *flagged
	compressor *zstd.Writer
	sum        *xxhash.Digest
}

// newFrame takes memory that only Close gives back.
func newFrame(w io.Writer) *frame {
	out := &flagged{w: w}
	return &frame{out: out, compressor: zstd.NewWriterLevel(out, zstd.BestSpeed), sum: xxhash.New()}
}

func (f *frame) Write(p []byte) (int, error) {
	_, _ = f.sum.Write(p) // never fails
	return f.compressor.Write(p)
}

func (f *frame) Close() error {
	if err := f.compressor.Close(); err != nil {
		return err
	}
	_, err := f.out.Write(binary.LittleEndian.AppendUint32(nil, uint32(f.sum.Sum64())))
	return err
}

// flagged passes a frame on, with its header saying that a checksum ends it.
type flagged struct {
	w      io.Writer
	passed int64
}

func (f *flagged) Write(p []byte) (int, error) {
	const descriptorAt, checksumFlag = 4, 1 << 2
	if at := descriptorAt - f.passed; at >= 0 && at < int64(len(p)) {
		p = slices.Clone(p)
		p[at] |= checksumFlag
	}
	f.passed += int64(len(p))
	return f.w.Write(p)
}
