package bench

import (
	"fmt"
	"os"
	"time"

	standin "copyfan/conformance/standin/dynamodb"
)

// slowCases are bound by the service's latency or capacity, as the real ones are, and not by this machine.
func slowCases() []benchCase {
	const near, far, ceiling = 2 * time.Millisecond, 30 * time.Millisecond, 24
	wide := func(latency time.Duration, limit capacityLimit) []*target {
		return to(&target{name: "dsql", open: onSink(latency, limit)})
	}
	stored := to(&target{name: "dsql", open: onSlowPostgres(near), connect: copyText})
	queues, throttles := capacityLimit{writes: ceiling}, capacityLimit{writes: ceiling, refuses: true}
	widest := baseline{name: "bare COPYs, 256 at once", prepare: batched(256, dsqlBatchRows, copyText)}
	partitioned := func(partitions int) []*target { return to(&target{name: "dynamodb", open: onDynamoDB(partitions)}) }
	half, less := []baseline{wideAWSLoader.with(within(0.5))}, []baseline{wideAWSLoader.with(within(0.8))}
	filled := []baseline{{name: "bare COPYs, as many as it takes", prepare: batched(ceiling, dsqlBatchRows, copyText), goal: nineTenths}}
	all := []benchCase{
		{name: "goal/slow-dsql", to: wide(near, unlimited), shape: twoColumns, rows: million, baselines: half},
		{name: "goal/slow-dsql-100k", to: wide(near, unlimited), shape: twoColumns, rows: million / 10, baselines: less},
		{name: "goal/slow-dsql-30ms", to: wide(far, unlimited), shape: twoColumns, rows: million, baselines: half},
		{name: "goal/slow-dsql-30ms-100k", to: wide(far, unlimited), shape: twoColumns, rows: million / 10, baselines: less},
		{name: "goal/slow-dsql-orders", to: wide(near, unlimited), rows: million, baselines: []baseline{wideAWSLoader}, limit: smallMemory},
		{name: "goal/slow-dsql-stored", to: stored, shape: twoColumns, rows: million, baselines: append(half, widest)},
		{name: "goal/slow-dsql-stored-100k", to: stored, shape: twoColumns, rows: million / 10, baselines: less},
		{name: "goal/slow-dsql-refresh", to: stored, shape: twoColumns, rows: million / 2, refresh: true, before: 1, limit: smallMemory},
		{name: "goal/slow-dsql-queues", to: wide(near, queues), shape: twoColumns, rows: 2 * million, baselines: filled, once: true},
		{name: "goal/slow-dsql-throttles", to: wide(near, throttles), shape: twoColumns, rows: 2 * million, baselines: filled, limit: fewRepeats, once: true},
		{name: "goal/slow-dynamodb", to: partitioned(4), rows: 60_000, baselines: capacity(4), limit: fewRepeats, once: true},
		{name: "goal/slow-dynamodb-batches", to: partitioned(4), rows: 60_000, soleWriter: true, baselines: capacity(4), limit: fewRepeats, once: true},
		{name: "goal/slow-dynamodb-hot", to: partitioned(1), rows: 30_000, baselines: capacity(1), limit: fewRepeats, once: true},
		{name: "goal/slow-redshift", to: to(&target{name: "redshift", open: onSlowStaging}), rows: million, limit: oneCopy},
	}
	for i := range all {
		all[i].cold = true
	}
	return all
}

var (
	wideAWSLoader = baseline{name: "AWS loader's method, at its defaults", prepare: loaderDefaults}
	nineTenths    = goal{text: "90% of its rate", speedup: 0.9}
)

// loaderDefaults is the AWS loader at its own defaults: 32 batches in flight for each 10 MB of input, up to 256.
func loaderDefaults(t *trial, s *store) load {
	input, err := os.Stat(t.file(asCSV))
	t.check(err)
	chunks := (input.Size() + 10<<20 - 1) / (10 << 20)
	return batched(32*int(min(chunks, 8)), 2000, castInserts)(t, s)
}

// capacity loads nothing. Its time is the least that the partitions allow, having saved up for a second.
func capacity(partitions int) []baseline {
	return []baseline{{name: "the table's capacity", goal: nineTenths, prepare: func(t *trial, _ *store) load {
		return func() sample {
			return sample{wall: max(float64(t.rows)/float64(partitions*standin.PartitionRate)-1, 0.005)}
		}
	}}}
}

const (
	slowWrite, slowCopy = 400 * time.Millisecond, 3 * time.Second
	// dsqlBatchRows is how many rows copyfan puts in a transaction.
	dsqlBatchRows = 2990
)

// onSlowPostgres is PostgreSQL as a dsql target in which each statement that adds or deletes rows takes slowWrite.
func onSlowPostgres(latency time.Duration) func(*trial) *store {
	return func(t *trial) *store {
		s := onPostgres("dsql", latency)(t)
		s.exec(fmt.Sprintf(`CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(%g); RETURN NULL; END';
			CREATE TRIGGER slow AFTER INSERT OR DELETE ON %s EXECUTE FUNCTION slow()`, slowWrite.Seconds(), table))
		return s
	}
}

func onSlowStaging(t *trial) *store {
	s := onRedshiftStaging(t)
	s.redshift.SlowCopies(slowCopy)
	return s
}
