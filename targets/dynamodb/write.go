package dynamodb

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"

	"github.com/zeebo/xxh3"

	"copyfan/internal/pgerr"
	"copyfan/targets"
)

const (
	maxWriteItems = 25
	// fullRequestBytes ends a request early enough that no item can take it past DynamoDB's 16 MB.
	fullRequestBytes = 4 << 20
)

// Put implements targets.PutStore.
func (t *Target) Put(ctx context.Context, tp targets.Plan, rows targets.Rows, opts targets.PutOptions) (targets.Written, error) {
	p, err := ownPlan(tp)
	if err != nil {
		return targets.Written{}, err
	}
	if p.spec.Options.BulkImport && !p.spec.Image {
		return targets.Written{}, t.bulkImport(ctx, p, rows, opts) // billed by the byte, not in write units
	}
	w := t.newWriter(p, opts, `{"PutRequest":{"Item":`, p.encodeItem)
	defer w.release()
	err = targets.Each(rows, func(b *targets.Batch) error {
		err := w.write(ctx, b)
		if err != nil && pgerr.From(err).Class == pgerr.BadRow && pgerr.From(err).Line == 0 {
			return w.locate(ctx, b, err)
		}
		return err
	})
	return targets.Written{Units: w.units}, err
}

// Remove implements targets.PutStore.
func (t *Target) Remove(ctx context.Context, tp targets.Plan, b *targets.Batch, opts targets.PutOptions) error {
	p, err := ownPlan(tp)
	if err != nil {
		return err
	}
	w := t.newWriter(p, opts, `{"DeleteRequest":{"Key":`, p.encodeKey)
	defer w.release()
	if err := w.write(ctx, b); !pgerr.Is(err, pgerr.UndefinedTable) {
		return err
	}
	return nil // a failed import leaves no table
}

// seed makes generated keys differ between loads, and between the steps of one load.
func (p *plan) seed(load string) xxh3.Uint128 {
	return xxh3.HashString128Seed(load, uint64(p.spec.Step))
}

// writer sends rows as BatchWriteItem requests, one after another.
type writer struct {
	*encoder
	client  *client
	plan    *plan
	seed    xxh3.Uint128
	fence   targets.Fence
	opening string // of each put or delete
	encode  func(*encoder, row) error
	units   float64 // consumed so far
	keys    []byte  // of the rows of one request
}

func (t *Target) newWriter(p *plan, opts targets.PutOptions, opening string, encode func(*encoder, row) error) *writer {
	return &writer{
		encoder: newEncoder(), client: t.client, plan: p, seed: p.seed(opts.Load), fence: opts.Fence,
		opening: opening, encode: encode, keys: make([]byte, 0, 512),
	}
}

func (w *writer) write(ctx context.Context, b *targets.Batch) error {
	for at := 0; at < b.Len(); {
		superseded := w.superseded(b, at)
		items, estimate := 0, 0.0
		w.begin()
		for first := at; at < min(b.Len(), first+maxWriteItems) && len(w.buf) < fullRequestBytes; at++ {
			if superseded[at-first] {
				continue
			}
			w.separate()
			w.raw(w.opening)
			if err := w.encode(w.encoder, row{b, at, w.seed}); err != nil {
				return pgerr.From(err).WithLine(b.Lines[at])
			}
			w.raw("}}")
			items, estimate = items+1, estimate+unitsFor(w.size)
		}
		if err := w.send(ctx, items, estimate); err != nil {
			return err
		}
	}
	return nil
}

// superseded marks, among the next request's rows, those whose key a later one has:
// DynamoDB refuses a request that holds a key twice.
func (w *writer) superseded(b *targets.Batch, first int) (marks [maxWriteItems]bool) {
	var keys [maxWriteItems][]byte
	var hashes [maxWriteItems]uint64
	w.keys = w.keys[:0]
	for i := range min(maxWriteItems, b.Len()-first) {
		start := len(w.keys)
		w.keys = w.plan.appendKey(w.keys, row{b, first + i, w.seed})
		keys[i], hashes[i] = w.keys[start:], xxh3.Hash(w.keys[start:])
		for j, hash := range hashes[:i] {
			if hash == hashes[i] && bytes.Equal(keys[j], keys[i]) {
				marks[j] = true
			}
		}
	}
	return marks
}

func (w *writer) begin() {
	w.buf = append(w.buf[:0], `{"ReturnConsumedCapacity":"TOTAL","RequestItems":{`...)
	w.buf = append(append(w.buf, w.plan.quotedName...), ":["...)
}

type writeAnswer struct {
	UnprocessedItems map[string][]json.RawMessage
	ConsumedCapacity []struct{ CapacityUnits float64 }
}

// knownAnswer is an answer with nothing unprocessed, and what it says.
type knownAnswer struct {
	text []byte
	writeAnswer
}

// readAnswer decodes an answer unless it is the same as the last, as most of a load's are.
func (p *plan) readAnswer(text []byte, err error) (writeAnswer, error) {
	if last := p.lastAnswer.Load(); err == nil && last != nil && bytes.Equal(text, last.text) {
		return last.writeAnswer, nil
	}
	answer, err := decode[writeAnswer](text, err)
	if err == nil && len(answer.UnprocessedItems) == 0 {
		p.lastAnswer.Store(&knownAnswer{text, answer})
	}
	return answer, err
}

// send ends the request, and sends it and then whatever comes back unprocessed.
func (w *writer) send(ctx context.Context, items int, estimate float64) error {
	w.raw("]}}")
	w.plan.pace.wait(ctx, estimate)
	consumed, next := 0.0, attempt{items: items, units: estimate}
	err := w.client.persist(ctx, w.plan.name, items, w.plan.ceiling.before(ctx, &next.units, w.fence), func() (int, error) {
		// A request that was abandoned could land after the undo that follows, so it is seen through.
		answer, err := w.plan.readAnswer(w.client.call(context.WithoutCancel(ctx), "BatchWriteItem", w.buf))
		if err != nil {
			w.client.noteOutcome(w.plan.ceiling, &next, 0, err)
			w.buf = slices.Clone(w.buf) // the transport may not be done with the old one
			return 0, err
		}
		for _, c := range answer.ConsumedCapacity {
			consumed += c.CapacityUnits
		}
		w.client.noteOutcome(w.plan.ceiling, &next, w.requeue(answer), nil)
		return next.items, nil
	})
	if err == nil && consumed == 0 {
		consumed = estimate // not every emulator reports it
	}
	w.plan.pace.charge(consumed - estimate)
	w.units += consumed
	return err
}

// requeue makes the next request out of an answer's unprocessed items, and counts them.
func (w *writer) requeue(answer writeAnswer) (items int) {
	w.begin()
	for _, requests := range answer.UnprocessedItems {
		for _, request := range requests {
			w.separate()
			w.buf = append(w.buf, request...)
			items++
		}
	}
	w.raw("]}}")
	return items
}

// locate finds the row of a refusal that Check did not foresee, by putting the rows one at a time.
func (w *writer) locate(ctx context.Context, b *targets.Batch, refusal error) error {
	var one targets.Batch
	for i := range b.Len() {
		one.Reset(b.Width)
		one.AddRows(b, i, i+1)
		switch err := w.write(ctx, &one); {
		case err == nil:
		case pgerr.From(err).Class == pgerr.BadRow:
			return pgerr.From(err).WithLine(b.Lines[i])
		default:
			return refusal
		}
	}
	return nil // every row has now been stored
}
