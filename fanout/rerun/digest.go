package rerun

import (
	"fmt"

	"github.com/zeebo/xxh3"

	"copyfan/fanout/step"
)

// A Digest identifies a load's statements and their rows, so that a rerun can be recognised. Records store it.
type Digest [16]byte

// Add takes in a statement, which is a step in each of its places and the sum of the client's rows.
func (h *History) Add(steps []*step.Step, rows step.Sum) {
	digest := &h.digest
	if h.Deriving {
		digest = &h.derived
	}
	text := fmt.Appendf(digest[:len(digest):len(digest)], "%x %x", rows.Hi, rows.Lo)
	for _, s := range steps {
		s.Derived = h.Deriving
		text = fmt.Appendf(text, "\n%q %t %s %t", s.Place, s.Delete, s.OnConflict, s.KeyOnly)
		for _, c := range s.Columns[:s.Given()] {
			text = append(append(text, 0), c.Name...)
		}
		if s.UpdateColumns != nil {
			text = fmt.Appendf(text, " %q", s.UpdateColumns)
		}
		for _, a := range s.Set {
			if a.Function != "" { // a rerun's now() is not the first run's
				a.Value = nil
			}
			text = fmt.Appendf(text, " %q %q %t %s", a.Column.Name, a.Value, a.Null, a.Function)
		}
		for _, c := range s.Where {
			text = fmt.Appendf(text, " %q %s %q", c.Column.Name, c.Op, c.Values)
		}
	}
	*digest = xxh3.Hash128(text).Bytes()
}

// of is the digest of one user's load.
func (d Digest) of(user string) string {
	return fmt.Sprintf("%x", xxh3.Hash128(append(d[:], user...)).Bytes())
}
