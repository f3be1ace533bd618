package sim

import (
	"context"
	"slices"
	"strconv"
	"time"

	"copyfan/targets"
)

// outsideJobs each write one row. In a table with no key, that often equals one of a client's.
func (r *run) outsideJobs() (jobs []*job) {
	for n := range 6 {
		t := r.tables[r.random.IntN(len(r.tables))]
		s := statement{table: t, conflict: targets.ConflictUpdate, rows: []row{{id: strconv.Itoa(r.random.IntN(keys)), v: "outside" + strconv.Itoa(n)}}}
		if twin := r.jobs[r.random.IntN(len(r.jobs))].statements[0]; !t.keyed && twin.table == t && len(twin.rows) > 1 {
			s.rows = twin.rows[:1]
		}
		if t.outside {
			jobs = append(jobs, &job{name: "outside", statements: []statement{s}})
		}
	}
	return jobs
}

func (r *run) writeOutside(jobs []*job) {
	reliable := &world{seed: r.seed, started: r.started, over: r.over}
	p, ctx := reliable.newProcess("outside"), context.Background()
	for _, j := range jobs {
		if dice := r.dice("outside"); dice>>32%2 == 0 || !j.statements[0].table.keyed {
			time.Sleep(time.Duration(dice % 150e6))
		} else {
			r.aimAtFreshRow(&j.statements[0])
		}
		s, a := j.statements[0], &attempt{began: time.Now(), outcome: committed}
		d := s.table.in[0]
		rows := targets.RowsOf(batchOf(columns, s.rows))
		write := &plan{targets.NewColumnPlan(targets.Spec{Table: d.tables[s.table.Places[0].Name.Table], Columns: columns, OnConflict: s.conflict})}
		if d.kind == store {
			_, a.err = remoteStore{remote{d, p}}.Put(ctx, write, rows, targets.PutOptions{})
		} else {
			tx, _ := remoteSQL{remote{d, p}}.Begin(ctx, targets.TxOptions{})
			if _, a.err = tx.Write(ctx, write, rows); a.err == nil {
				a.err = tx.Commit(ctx)
			}
			tx.Rollback()
		}
		if a.ended, j.attempts = time.Now(), []*attempt{a}; a.err != nil {
			a.outcome, a.err = failed, nil
		}
		r.note("OUTSIDE %s: %s", j, a.outcome)
	}
}

// aimAtFreshRow waits a while for a row to land, and gives the statement its key. That row's load may yet be undone.
func (r *run) aimAtFreshRow(s *statement) {
	contents := func() []row { return s.table.in[0].contents(s.table.Places[0].Name.Table) }
	before := contents()
	for range 50 {
		time.Sleep(time.Duration(1 + r.dice("aim")%6e6))
		now := contents()
		if i := slices.IndexFunc(now, func(stored row) bool { return !slices.Contains(before, stored) }); i >= 0 {
			s.rows[0].id = now[i].id
			return
		}
	}
}
