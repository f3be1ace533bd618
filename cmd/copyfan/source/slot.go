package source

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pglogrepl"

	"copyfan/internal/pgerr"
	"copyfan/targets/sqltext"
)

// LSN is a position in the source's log.
type LSN = pglogrepl.LSN

// SlotPrefix begins the name of every slot and publication that copyfan makes.
const SlotPrefix = "copyfan_"

// generatedVersion is the first that can publish generated columns, and then only stored ones.
const generatedVersion = 180000

// Publishes reports whether changes come with a column's values.
func (d *Database) Publishes(c Column) bool {
	return c.Computed == "" || c.Computed == "s" && d.Version >= generatedVersion
}

// Slot is a replication slot.
type Slot struct {
	Name         string
	Active, Lost bool
	Confirmed    LSN
	Behind       int64 // bytes of log after Confirmed
}

// Slots lists copyfan's slots in the database, by name.
func (c *Conn) Slots(ctx context.Context) (map[string]Slot, error) {
	rows, err := c.Query(ctx, `SELECT slot_name, active, wal_status, confirmed_flush_lsn, pg_current_wal_lsn() - confirmed_flush_lsn
		FROM pg_replication_slots WHERE database = current_database() AND NOT temporary AND NOT pg_is_in_recovery()
		AND starts_with(slot_name, '`+SlotPrefix+`')`)
	slots := map[string]Slot{}
	for _, row := range rows {
		s := Slot{Name: row[0], Active: row[1] == "t", Lost: row[2] == "lost"}
		s.Confirmed, _ = pglogrepl.ParseLSN(row[3]) // NULL while the slot is being made
		s.Behind, _ = strconv.ParseInt(row[4], 10, 64)
		slots[s.Name] = s
	}
	return slots, err
}

// CreateSlot waits for the transactions that are open, and returns where the slot starts.
func (c *Conn) CreateSlot(ctx context.Context, name string) (LSN, error) {
	return c.lsn(ctx, "SELECT lsn FROM pg_create_logical_replication_slot('"+name+"', 'pgoutput')")
}

// DropSlot drops a slot if it exists.
func (c *Conn) DropSlot(ctx context.Context, name string) error {
	_, err := c.Query(ctx, "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = '"+name+"'")
	return err
}

// Removal is the SQL with which a user gets rid of a slot and its publication.
func Removal(name string) string {
	return fmt.Sprintf("SELECT pg_drop_replication_slot('%s'); DROP PUBLICATION IF EXISTS %[1]s", name)
}

// exportSnapshot makes a slot that ends with the session, for the sake of its snapshot.
func (c *Conn) exportSnapshot(ctx context.Context) (name string, at LSN, _ error) {
	slot, err := pglogrepl.CreateReplicationSlot(ctx, c.pg, SlotPrefix+"snapshot_"+strings.ToLower(rand.Text()), "pgoutput",
		pglogrepl.CreateReplicationSlotOptions{Temporary: true, SnapshotAction: "EXPORT_SNAPSHOT", Mode: pglogrepl.LogicalReplication})
	if err != nil {
		return "", 0, failure(err)
	}
	at, err = pglogrepl.ParseLSN(slot.ConsistentPoint)
	return slot.SnapshotName, at, err
}

// Barrier returns a position that follows every commit so far. It writes to the log and flushes it, so that a slot can get there.
func (c *Conn) Barrier(ctx context.Context) (LSN, error) {
	return c.lsn(ctx, "SET synchronous_commit = local; SELECT pg_logical_emit_message(true, 'copyfan', '')")
}

func (c *Conn) lsn(ctx context.Context, sql string) (LSN, error) {
	text, err := c.Value(ctx, sql)
	if err != nil {
		return 0, err
	}
	return pglogrepl.ParseLSN(text)
}

// Published returns the tables of a publication by their OIDs, each with a number that changes if it is taken out and put back.
func (c *Conn) Published(ctx context.Context, name string) (map[string]string, error) {
	rows, err := c.Query(ctx, `SELECT prrelid, concat(p.xmin, '.', r.oid) FROM pg_publication_rel r
		JOIN pg_publication p ON p.oid = prpubid WHERE pubname = '`+name+"'")
	members := map[string]string{}
	for _, row := range rows {
		members[row[0]] = row[1]
	}
	return members, err
}

// Publish adds to a publication the tables that it lacks. With create, it makes the publication.
func (d *Database) Publish(ctx context.Context, c *Conn, name string, tables []*Table, create bool) error {
	members, err := c.Published(ctx, name)
	if err != nil {
		return err
	}
	tables = slices.DeleteFunc(slices.Clone(tables), func(t *Table) bool { return members[t.OID.String()] != "" })
	if len(tables) == 0 {
		return nil
	}
	list := " TABLE " + sqltext.List(tables, func(t *Table) string { return "ONLY " + t.Quoted() })
	sql := "ALTER PUBLICATION " + name + " ADD" + list
	if create {
		if sql = "CREATE PUBLICATION " + name + " FOR" + list; d.Version >= generatedVersion {
			sql += " WITH (publish_generated_columns = stored)"
		}
	}
	_, err = c.Query(ctx, sql)
	return err
}

// HasPublication reports whether there is one.
func (c *Conn) HasPublication(ctx context.Context, name string) (bool, error) {
	found, err := c.Value(ctx, "SELECT 1 FROM pg_publication WHERE pubname = '"+name+"'")
	return found != "", err
}

// CheckReplication fails unless the source can be followed.
func (d *Database) CheckReplication(ctx context.Context, c *Conn) error {
	switch level, err := c.Value(ctx, "SELECT current_setting('wal_level')"); {
	case err != nil:
		return err
	case level != "logical":
		return pgerr.New(pgerr.NotInPrerequisiteState, "the source has wal_level = %s, and --follow needs logical", level).
			WithHint("Set it, or rds.logical_replication = 1 on RDS and Aurora, and restart the source.")
	}
	replication, err := d.connectToReplicate(ctx)
	if err == nil {
		replication.Close()
	}
	return err
}

// HasWriters reports whether a transaction that is open, or prepared, has written to the tables of a publication.
func (c *Conn) HasWriters(ctx context.Context, name string) (bool, error) {
	found, err := c.Value(ctx, `SELECT 1 FROM pg_locks WHERE mode IN ('RowExclusiveLock', 'AccessExclusiveLock')
		AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
		AND relation IN (SELECT format('%I.%I', schemaname, tablename)::regclass FROM pg_publication_tables WHERE pubname = '`+name+`')
		AND virtualtransaction IN (SELECT virtualtransaction FROM pg_locks WHERE locktype = 'transactionid') LIMIT 1`)
	return found != "", err
}
