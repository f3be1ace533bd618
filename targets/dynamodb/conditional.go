package dynamodb

import (
	"context"
	"encoding/json"
	"errors"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"copyfan/internal/pgerr"
	"copyfan/targets"
)

// maxItemRequests bounds the requests for single items of one table. At DynamoDB's
// 5 ms each, that is more than twice the 40,000 writes a second of a table's quota.
const maxItemRequests = 512

// conditionFailed is DynamoDB's answer when a write's condition does not hold, with the item that it met.
type conditionFailed struct{ item json.RawMessage }

func (conditionFailed) Error() string { return "the conditional request failed" }

// itemWriter makes the conditional writes of one call, which no batch request can hold. It is safe for concurrent use.
type itemWriter struct {
	target *Target
	plan   *plan
	fence  targets.Fence
	slots  chan struct{}

	answered   atomic.Int64
	milliunits atomic.Int64
}

func (t *Target) newItemWriter(p *plan, opts targets.PutOptions) *itemWriter {
	slots, _ := t.slots.LoadOrStore(p.name, make(chan struct{}, maxItemRequests))
	return &itemWriter{target: t, plan: p, fence: opts.Fence, slots: slots.(chan struct{})}
}

// inParallel does n jobs, as many at once as one batch request has items. It returns when none is running.
func inParallel(ctx context.Context, n int, do func(ctx context.Context, job int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	var next atomic.Int64
	for range min(n, maxWriteItems) {
		group.Go(func() error {
			for job := int(next.Add(1)) - 1; job < n; job = int(next.Add(1)) - 1 {
				if err := do(ctx, job); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// itemAnswer is the outcome of a conditional write.
type itemAnswer struct {
	// Attributes are the item that was there, if the request asks for it.
	Attributes       json.RawMessage
	ConsumedCapacity struct{ CapacityUnits float64 }
	refused          bool
}

// send sends a PutItem or a DeleteItem, given the members of its body that are not common to all.
func (w *itemWriter) send(ctx context.Context, operation string, members []byte, estimate float64) (answer itemAnswer, err error) {
	const common = `,"ReturnConsumedCapacity":"TOTAL","ReturnValuesOnConditionCheckFailure":"ALL_OLD",`
	body := make([]byte, 0, len(w.plan.quotedName)+len(common)+len(members)+16)
	body = append(append(body, `{"TableName":`...), w.plan.quotedName...)
	body = append(append(append(body, common...), members...), '}')

	w.plan.pace.wait(ctx, estimate)
	select {
	case w.slots <- struct{}{}:
		defer func() { <-w.slots }()
	case <-ctx.Done():
		return answer, pgerr.From(ctx.Err())
	}
	client, next := w.target.client, attempt{items: 1, units: estimate}
	fence := w.plan.ceiling.before(ctx, &next.units, w.fence)
	// As in a batch request, throttling is borne for as long as other items get through.
	for again := true; again; {
		answered := w.answered.Load()
		err = client.persist(ctx, w.plan.name, 1, fence, func() (_ int, err error) {
			// A request that was abandoned could land after the undo that follows, so it is seen through.
			answer, err = decode[itemAnswer](client.call(context.WithoutCancel(ctx), operation, body))
			if failed, ok := errors.AsType[conditionFailed](err); ok {
				answer, err = itemAnswer{Attributes: failed.item, refused: true}, nil
			}
			client.noteOutcome(w.plan.ceiling, &next, 0, err)
			return 0, err
		})
		again = pgerr.Is(err, pgerr.ConfigLimitExceeded) && w.answered.Load() > answered
	}
	consumed := answer.ConsumedCapacity.CapacityUnits
	if err == nil {
		w.answered.Add(1)
		if consumed == 0 {
			consumed = estimate // a failed condition is billed too, and does not say so
		}
	}
	w.plan.pace.charge(consumed - estimate)
	w.milliunits.Add(int64(consumed * 1000))
	return answer, err
}

// appendIfFree appends the condition that no item has the key, after a comma.
func (p *plan) appendIfFree(dst []byte) []byte {
	dst = append(dst, `,"ConditionExpression":"attribute_not_exists(#k)","ExpressionAttributeNames":{"#k":`...)
	label := p.keyParts[0].label
	return append(append(dst, label[:len(label)-1]...), '}')
}

// Add implements targets.PutStore.
func (t *Target) Add(ctx context.Context, tp targets.Plan, b *targets.Batch, opts targets.PutOptions) (targets.Written, []targets.Taken, error) {
	p, err := ownPlan(tp)
	if err != nil {
		return targets.Written{}, nil, err
	}
	w, seed := t.newItemWriter(p, opts), p.seed(opts.Load)
	// Of the rows that share a key, the first must be the one that stays.
	var firsts, repeats []int
	seen := make(map[string]bool, b.Len())
	for i := range b.Len() {
		key := string(p.appendKey(nil, row{b, i, seed}))
		if seen[key] {
			repeats = append(repeats, i)
		} else {
			firsts, seen[key] = append(firsts, i), true
		}
	}
	outcomes := make([]*targets.Taken, b.Len())
	for _, rows := range [][]int{firsts, repeats} {
		if err == nil {
			err = inParallel(ctx, len(rows), func(ctx context.Context, job int) (err error) {
				outcomes[rows[job]], err = w.add(ctx, row{b, rows[job], seed})
				if pgerr.IsBadRow(err) {
					return pgerr.From(err).WithLine(b.Lines[rows[job]])
				}
				return err
			})
		}
	}
	var taken []targets.Taken
	for _, outcome := range outcomes {
		if outcome != nil {
			taken = append(taken, *outcome)
		}
	}
	return targets.Written{Units: float64(w.milliunits.Load()) / 1000}, taken, err
}

// add returns nil if it has stored the row.
func (w *itemWriter) add(ctx context.Context, r row) (*targets.Taken, error) {
	e := newEncoder()
	defer e.release()
	e.raw(`"Item":`)
	if err := w.plan.encodeItem(e, r); err != nil {
		return nil, err
	}
	answer, err := w.send(ctx, "PutItem", w.plan.appendIfFree(e.buf), unitsFor(e.size))
	if err != nil || !answer.refused {
		return nil, err
	}
	if answer.Attributes == nil { // not every emulator returns the item
		if answer.Attributes, err = w.read(ctx, r); err != nil {
			return nil, err
		}
	}
	met, err := decodeItem(answer.Attributes)
	if err != nil {
		return nil, err
	}
	same, err := w.plan.wrote(met, r)
	return &targets.Taken{Row: r.index, Same: same}, err
}

// read returns the item that has a row's key, or else an empty one.
func (w *itemWriter) read(ctx context.Context, r row) (json.RawMessage, error) {
	var e encoder
	if err := w.plan.encodeKey(&e, r); err != nil {
		return nil, err
	}
	items, err := w.target.get(ctx, w.plan.name, []json.RawMessage{e.buf}, projection{})
	return append(items, json.RawMessage("{}"))[0], err
}
