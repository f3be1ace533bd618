package lock

import (
	"testing"

	"copyfan/fanout/ledger"
)

func TestConflictsAreMutual(t *testing.T) {
	for a := AccessShare; a <= Read; a <<= 1 {
		for b := AccessShare; b <= Read; b <<= 1 {
			if (a|b)&(Undone|Stalled) == 0 && (a.Conflicts()&b != 0) != (b.Conflicts()&a != 0) {
				t.Errorf("modes %b and %b", a, b)
			}
		}
	}
}

func TestWhoGivesWayInACycle(t *testing.T) {
	waitsFor := func(load string, ticket int64, holder string) ledger.Wait {
		return ledger.Wait{Load: load, Ticket: ticket, Holders: []string{holder}}
	}
	with := func(w ledger.Wait, change func(*ledger.Wait)) ledger.Wait {
		change(&w)
		return w
	}
	inTarget := func(w *ledger.Wait) { w.Site = "pg" }
	for name, c := range map[string]struct {
		waits []ledger.Wait
		want  []verdict
	}{
		"the last to wait": {[]ledger.Wait{waitsFor("a", 1, "b"), waitsFor("b", 3, "c"), waitsFor("c", 2, "a")}, []verdict{keepWaiting, giveUp, keepWaiting}},
		"not a bystander":  {[]ledger.Wait{waitsFor("a", 1, "b"), waitsFor("b", 2, "a"), waitsFor("c", 3, "a")}, []verdict{keepWaiting, giveUp, keepWaiting}},
		"never one that has committed": {
			[]ledger.Wait{waitsFor("a", 1, "b"), with(waitsFor("b", 2, "a"), func(w *ledger.Wait) { w.Committed = true })}, []verdict{giveUp, keepWaiting},
		},
		"a cycle within one target is its own": {
			[]ledger.Wait{with(waitsFor("a", 1, "b"), inTarget), with(waitsFor("b", 2, "a"), inTarget)}, []verdict{keepWaiting, keepWaiting},
		},
		"one through a target and the ledger is not": {
			[]ledger.Wait{waitsFor("a", 1, "b"), with(waitsFor("b", 2, "a"), inTarget)}, []verdict{keepWaiting, giveUp},
		},
		"a cycle through the queue costs nobody": {
			[]ledger.Wait{waitsFor("a", 1, "b"), waitsFor("b", 2, "c"), {Load: "c", Ticket: 3, Ahead: "a"}}, []verdict{keepWaiting, keepWaiting, jump},
		},
	} {
		graph := map[string]ledger.Wait{}
		for _, w := range c.waits {
			graph[w.Load] = w
		}
		for i, w := range c.waits {
			if got, _ := judge(graph, &w); got != c.want[i] {
				t.Errorf("%s: load %s has verdict %d, want %d", name, w.Load, got, c.want[i])
			}
		}
	}
}
