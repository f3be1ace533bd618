package jsonin

import (
	"cmp"
	"io"

	"copyfan/internal/pgerr"
	"copyfan/proxy/copyin"
)

// keys finds what a reader has decided for each key. Lines mostly have the same keys
// in the same order, so it first compares a key with the one that was in its place.
type keys struct {
	decide  func(name string) (int, error)
	decided map[string]key // by the key as it was written
	last    []key
}

type key struct {
	written string
	place   int
}

// These bound the memory for a file whose keys are data, and are not loaded.
const (
	maxKeptKeys     = 4096
	maxKeptKeyBytes = 256
)

func newKeys(decide func(name string) (int, error)) keys {
	return keys{decide: decide, decided: map[string]key{}}
}

// find takes the n'th key of the current line.
func (k *keys) find(l *lines, n int, written []byte) (int, error) {
	if n < len(k.last) && k.last[n].written == string(written) {
		return k.last[n].place, nil
	}
	found, err := k.lookUp(l, written)
	if err != nil {
		return 0, l.failure(pgerr.From(err))
	}
	if n == len(k.last) && n < maxKeptKeys {
		k.last = append(k.last, key{})
	}
	if n < len(k.last) && len(written) <= maxKeptKeyBytes {
		k.last[n] = found
	}
	return found.place, nil
}

func (k *keys) lookUp(l *lines, written []byte) (key, error) {
	if found, ok := k.decided[string(written)]; ok {
		return found, nil
	}
	name, err := l.splitter.AppendUnquoted(nil, written)
	if err != nil {
		return key{}, err
	}
	found := key{written: string(written)}
	if found.place, err = k.decide(string(name)); err != nil {
		return key{}, err
	}
	if len(k.decided) < maxKeptKeys && len(written) <= maxKeptKeyBytes {
		k.decided[found.written] = found
	}
	return found, nil
}

// Scan shows see each key of the data at least once. After each line it asks enough whether to stop.
func Scan(r io.Reader, maxRowBytes int, see func(name string) error, enough func() bool) error {
	l := newLines(r, cmp.Or(maxRowBytes, copyin.DefaultMaxRowBytes))
	known := newKeys(func(name string) (int, error) { return 0, see(name) })
	visit := func(n int, key, _ []byte) error {
		_, err := known.find(&l, n, key)
		return err
	}
	for {
		if err := l.next(visit); err == io.EOF {
			return nil
		} else if err != nil || enough() {
			return err
		}
	}
}
