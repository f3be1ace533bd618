package migrate

import (
	"context"
	"fmt"

	"copyfan/cmd/copyfan/source"
	"copyfan/cmd/copyfan/status"
	"copyfan/fanout"
	"copyfan/internal/pgerr"
	"copyfan/targets/pgfamily"
)

// complete adds the late constraints, and sets the counters.
func (m *migration) complete(ctx context.Context) error {
	err := m.each(ctx, m.tables, func(ctx context.Context, t *table) error {
		if err := m.constrain(ctx, t, isIndex); err != nil {
			return err
		}
		return m.setCounters(ctx, t)
	})
	// One at a time, since each locks two tables.
	for i := 0; err == nil && i < len(m.tables); i++ {
		err = m.tables[i].blame(m.constrain(ctx, m.tables[i], source.Constraint.IsForeignKey))
	}
	return err
}

func (m *migration) setCounters(ctx context.Context, t *table) error {
	for _, c := range t.counters() {
		state, err := m.conn.Query(ctx, "SELECT last_value, is_called::text FROM "+c.Sequence.Name)
		if err == nil {
			err = m.exec(ctx, fmt.Sprintf("SELECT setval(%s, %s, %s)", pgfamily.Quote(c.Sequence.Name), state[0][0], state[0][1]))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// finish hands the tables over to their user.
func (m *migration) finish(ctx context.Context) error {
	err := m.Store.Do(ctx, func(txn *fanout.Txn) error {
		for _, t := range m.tables {
			t.mark.Finished = true
			if _, err := t.mark.Set(ctx, txn, t.dest); err != nil {
				return err
			}
			txn.Facts.Learn(m.subjectOf(t), "", "")
		}
		txn.Facts.Learn(m.subject(), "", "")
		txn.Facts.Learn(status.FollowersSubject, m.name, "")
		return nil
	})
	if err == nil {
		err = m.removeSlot(ctx, m.name)
	}
	if err == nil {
		m.Screen.Say("Migrated %s.", pgerr.Count(int64(len(m.tables)), "table", "tables"))
	}
	return err
}

// removeSlot asks nothing of a source that was never followed, which may be read-only.
func (m *migration) removeSlot(ctx context.Context, name string) error {
	published, err := m.conn.HasPublication(ctx, name)
	if err == nil {
		err = m.conn.DropSlot(ctx, name)
	}
	if err == nil && published {
		_, err = m.conn.Query(ctx, "DROP PUBLICATION "+name)
	}
	m.hasSlot = m.hasSlot && err != nil
	return err
}
