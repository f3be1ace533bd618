package spool

import "os"

// Private returns a directory whose files have no name, so that they go with the process.
// It has only Scratch and PrivateRows.
func (s *Spool) Private() *Dir { return &Dir{spool: s, private: true} }

func (d *Dir) nameless() (*File, error) {
	file, err := os.CreateTemp(d.spool.root, "private-")
	if err != nil {
		return nil, failure(err)
	}
	if err := os.Remove(file.Name()); err != nil {
		_ = file.Close()
		return nil, failure(err)
	}
	return &File{dir: d, file: file, scratch: true}, nil
}

// PrivateRows returns rows that go to a scratch file at once.
func (d *Dir) PrivateRows() (*Rows, error) {
	file, err := d.Scratch()
	return &Rows{dir: d, name: "of a statement", file: file}, err
}
