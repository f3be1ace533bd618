package migrate

import (
	"context"
	"fmt"

	"copyfan/cmd/copyfan/mirror"
	"copyfan/cmd/copyfan/source"
	"copyfan/fanout"
	"copyfan/fanout/declared"
	"copyfan/fanout/schema"
)

// A migration's progress is facts in the ledger, which commit with the rows that they speak of. Where
// they are missing, a table that has the migration's mirror.Mark is compared with the source and mended.
const (
	subjectPrefix = "migration v1 "
	// Of a table's name: the mark that it is about to be created with.
	intentFact = "intent"
	// Of a table in a migration: Copied; the pages in each of its parts; and those that are stored.
	copiedFact, stepFact, partFact = "copied", "step", "part "
	// Of a migration: its Position.
	positionFact = "position"
)

// Copied says which snapshot a table was made equal to.
type Copied struct {
	Layout   string `json:"layout"`
	Snapshot string `json:"snapshot"`
	// If the migration follows, LSN is the snapshot's, and Start that of the slot which has the changes since.
	LSN   source.LSN `json:"lsn,omitempty"`
	Start source.LSN `json:"start,omitempty"`
}

// Position is how far every target has followed.
type Position struct {
	// Start is where the slot began, which tells it from an earlier one of the same name.
	Start source.LSN `json:"start"`
	// LSN follows each transaction that has been applied.
	LSN source.LSN `json:"lsn"`
	// Open is the commit of a transaction that is too large for one load, of which so many Changes have been.
	Open    source.LSN `json:"open,omitempty"`
	Changes int64      `json:"changes,omitempty"`
}

// A table is one of the source's, with all that the targets and the ledger know of it.
type table struct {
	*source.Table
	dest     schema.Destination
	stored   *mirror.Table // nil until it exists
	mark     mirror.Mark   // or its intent, until marked is set
	marked   bool
	fresh    bool // this attempt has created it
	progress declared.Facts
	copied   Copied
	// unpublished is set when it has a generated column that is left out.
	unpublished bool
	// membership changes if the table is taken out of the publication and put back.
	membership string
}

func (t *table) layout() string { return t.Layout + t.membership }

func (t *table) intentSubject() string {
	return subjectPrefix + "new " + t.mark.Source + " " + t.dest.Name
}

func (m *migration) subject() string { return subjectPrefix + m.name }

func (m *migration) subjectOf(t *table) string { return m.subject() + " " + t.dest.Name }

func partKey(p source.Part) string { return fmt.Sprintf("%s%d %d", partFact, p.Leaf.OID, p.From) }

func (m *migration) learn(ctx context.Context, subject, key, value string) error {
	return m.Store.Do(ctx, func(txn *fanout.Txn) error {
		txn.Facts.Learn(subject, key, value)
		return nil
	})
}

func (m *migration) readProgress(ctx context.Context, txn *fanout.Txn) error {
	facts, err := txn.Facts.Of(ctx, m.subject())
	if err == nil {
		m.position, err = declared.Decode[Position](facts[positionFact])
	}
	for _, t := range m.where(func(t *table) bool { return t.marked }) {
		if err == nil {
			t.progress, err = txn.Facts.Of(ctx, m.subjectOf(t))
		}
		if err == nil {
			t.copied, err = declared.Decode[Copied](t.progress[copiedFact])
		}
	}
	return err
}

// setStored takes a table as the engine has described it.
func (t *table) setStored(stored *schema.Table) {
	stored.Options.SoleWriter = true // which spares a put store its conditions
	t.stored = mirror.NewTable(stored, t.Fields(), t.Key)
}
