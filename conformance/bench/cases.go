package bench

import (
	"cmp"
	"slices"
	"time"
)

// benchCase is one load through copyfan, with its baselines. What it leaves out is as in
// the usual load: orders, as CSV, through psql, with default settings.
type benchCase struct {
	name      string // its first part is its group
	to        []*target
	rows      int
	shape     *shape
	format    *format
	client    client
	command   command // in place of a client and a server
	baselines []baseline
	limit     *limit

	keyless, tls bool
	cold         bool // each load starts a new copyfan, which has no connections and knows nothing of the target
	soleWriter   bool
	writers      int
	upsert       bool    // on_conflict: update
	refresh      bool    // TRUNCATE and COPY in one transaction
	before       float64 // the rows that the table starts with, as a share of those loaded

	once      bool    // it runs once, unless repetitions are asked for
	fixedSize bool    // whatever the scale
	diskGB    float64 // that it needs
}

// target is a kind of store, with the fastest way to load it that needs no copyfan.
type target struct {
	name    string
	open    func(*trial) *store
	bare    baseline
	connect method // of that way; nil if it has no connections
	hollow  bool   // it keeps no rows to update or replace
}

var (
	parallelCopies = baseline{name: "bare 2,000-row COPYs, 8 connections", prepare: batched(8, 2000, copyText)}
	awsLoader      = baseline{name: "AWS loader's method, 8 connections", prepare: batched(8, 2000, castInserts)}
	oneLoadData    = baseline{name: "one LOAD DATA", prepare: whole(1, loadData)}
	sdkLoop        = baseline{name: "Go SDK loop, 64 goroutines", prepare: batched(64, maxBatchItems, batchWriteItem)}
	sdkPuts        = baseline{name: "Go SDK loop of conditional puts, 64 goroutines", prepare: batched(64, maxBatchItems, conditionalPuts)}
	duckDBZstd     = baseline{name: "DuckDB, CSV to zstd CSV", prepare: duckDBStage}
	direct         = baseline{name: "the same client, direct", prepare: sameClient}
	smallCopies    = oneByOne(copyText)

	postgres = &target{name: "postgres", open: onPostgres("postgres", 0), connect: copyText, bare: baseline{name: "one bare COPY", prepare: whole(1, copyText)}}
	dsql     = &target{name: "dsql", open: onPostgres("dsql", 0), connect: copyText, bare: parallelCopies}
	mySQL    = &target{name: "mysql", open: onMySQL, connect: loadData, bare: oneLoadData}
	sqlite   = &target{name: "sqlite", open: onSQLite, connect: transactions(preparedInserts), bare: baseline{name: "prepared INSERT", prepare: whole(1, transactions(preparedInserts))}}
	dynamoDB = &target{name: "dynamodb", open: onDynamoDB(0), connect: batchWriteItem, bare: sdkLoop, hollow: true}
	staging  = &target{name: "redshift", open: onRedshiftStaging, bare: duckDBZstd, hollow: true}

	distantDSQL  = &target{name: "dsql", open: onPostgres("dsql", 5*time.Millisecond)}
	slowRedshift = &target{name: "redshift", open: onSlowRedshift}
)

// Counts of orders.
const (
	million  = 1_000_000
	gigabyte = 7_600_000
)

func to(targets ...*target) []*target { return targets }

// allCases lists every case in the order of the report.
func allCases() []benchCase {
	all := slices.Concat(slowCases(), goalCases(), workbenchCases(), migrationCases(), largeCases(), wideCases(), fileCases())
	for i := range all {
		c := &all[i]
		c.shape, c.format = cmp.Or(c.shape, orders), cmp.Or(c.format, asCSV)
		if c.client == nil {
			c.client = psqlFile
		}
	}
	return all
}

func goalCases() []benchCase {
	slowAWSLoader, widest := awsLoader.with(faster(5)), wideAWSLoader
	slowAWSLoader.slow, widest.slow = true, true
	onDSQL := []baseline{slowAWSLoader, parallelCopies.with(within(1.25))}
	directSmall := baseline{name: "a 10-row COPY, direct", prepare: smallCopies}
	viaCopy := []baseline{{name: `\copy of the CSV, through copyfan`, prepare: csvThroughProxy, goal: within(1)}}

	return []benchCase{
		{name: "goal/parse", to: to(postgres), rows: million, keyless: true, client: psqlDryRun, baselines: []baseline{
			{name: "DuckDB read_csv, one thread", prepare: duckDBParse, goal: cpuWithin(0.4)},
			{name: "PostgreSQL COPY WHERE false", prepare: whereFalse, goal: faster(5)},
		}},
		{name: "goal/parse-short-rows", to: to(postgres), shape: readings, rows: 3 * million, keyless: true, client: psqlDryRun, baselines: []baseline{
			{name: "PostgreSQL COPY WHERE false", prepare: whereFalse, goal: faster(3)},
		}},
		{name: "goal/dsql", to: to(dsql), rows: million, baselines: append(onDSQL, widest)},
		{name: "goal/dsql-5ms", to: to(distantDSQL), rows: million, baselines: onDSQL},
		{name: "pgloader/dsql", to: to(dsql), rows: million, baselines: []baseline{{name: "pgloader", prepare: pgloader, slow: true, goal: faster(10)}}},
		{name: "goal/mysql", to: to(mySQL), rows: million, baselines: []baseline{
			{name: "1,000-row INSERTs", prepare: whole(1, transactions(thousandRowInserts)), slow: true},
			oneLoadData.with(within(1.05)),
		}},
		{name: "goal/mysql-4-writers", to: to(mySQL), rows: million, writers: 4, baselines: []baseline{
			{name: "four parallel LOAD DATA", prepare: whole(4, loadData), goal: within(1.3)},
		}},
		{name: "goal/dynamodb", to: to(dynamoDB), rows: million / 2, soleWriter: true, baselines: []baseline{
			{name: "boto3 batch_writer", prepare: boto3, slow: true, goal: faster(50)},
			sdkLoop.with(cpuWithin(0.5)),
		}},
		{name: "goal/dynamodb-upsert", to: to(dynamoDB), rows: million / 2, upsert: true, baselines: []baseline{sdkLoop}},
		{name: "goal/dynamodb-conditional", to: to(dynamoDB), rows: million / 20, baselines: []baseline{sdkPuts.with(faster(2))}},
		{name: "goal/redshift", to: to(staging), rows: million, baselines: []baseline{duckDBZstd.with(faster(2))}},
		{name: "goal/redshift-50-at-once", to: to(slowRedshift), rows: 50 * smallRows, fixedSize: true, client: allAtOnce, limit: fewCopies},
		{name: "goal/small-transactional", to: to(postgres), rows: 1000 * smallRows, client: smallCopies, baselines: []baseline{directSmall.with(addsUnder(700 * time.Microsecond))}},
		{name: "goal/small-chunked", to: to(dsql), rows: 1000 * smallRows, once: true, client: smallCopies, baselines: []baseline{directSmall.with(addsUnder(1500 * time.Microsecond))}},
		{name: "goal/source-s3", to: to(postgres), rows: million / 2, client: fromS3, baselines: viaCopy},
		{name: "goal/source-s3-gzip", to: to(postgres), rows: million / 2, client: fromS3, format: asGzip, baselines: viaCopy},
		{name: "goal/source-s3-parquet", to: to(postgres), rows: million / 2, client: fromS3, format: asParquet, baselines: viaCopy},
		{name: "goal/source-load", to: to(postgres), rows: million / 2, client: copyfanLoad, baselines: viaCopy},
		{name: "goal/memory-long-rows", to: to(postgres), shape: longRows, rows: 4, fixedSize: true, client: whole(4, copyText), limit: longRowMemory, once: true},
		memoryCase("goal/memory-1gb-", dsql, 1),
		memoryCase("goal/memory-1gb-", mySQL, 1),
		memoryCase("goal/memory-1gb-", staging, 1),
	}
}

func csvThroughProxy(t *trial, _ *store) load {
	plain := *t
	plain.format = asCSV
	return psqlFile(&plain, t.front())
}

func memoryCase(prefix string, on *target, gigabytes int) benchCase {
	return benchCase{
		name: prefix + on.name, to: to(on), rows: gigabytes * gigabyte, client: psqlStream, limit: smallMemory, once: true,
		diskGB: 4 * float64(gigabytes), // the spool, the table and its log
	}
}

// largeCases show whether time grows in proportion to the input, and memory not at all.
func largeCases() (all []benchCase) {
	for _, on := range to(dsql, mySQL, staging) {
		all = append(all, benchCase{name: "tenfold/" + on.name, to: to(on), rows: 10 * million, baselines: []baseline{on.bare}, limit: smallMemory, once: true, diskGB: 10})
	}
	for _, format := range []*format{asCSV, asParquet} {
		all = append(all, benchCase{name: "tenfold/s3-" + format.suffix[1:], to: to(staging), rows: 10 * million, client: fromS3, format: format, limit: smallMemory, once: true, diskGB: 5})
	}
	for _, on := range to(dsql, mySQL, staging, dynamoDB) {
		all = append(all, memoryCase("10gb/", on, 10))
	}
	return all
}

// wideRows are 13 MB of orders. Other shapes take about as long.
const wideRows = 100_000

// variations each change one thing about the usual load.
var variations = []benchCase{
	{name: "csv"},
	{name: "text", format: asText},
	{name: "binary", format: asBinary},
	{name: "parquet", format: asParquet, client: fromS3},
	{name: "pgx", format: asBinary, client: pgxCopyFrom},
	{name: "message-per-row", format: asText, client: messagePerRow},
	{name: "tls", tls: true},
	{name: "2-columns", shape: twoColumns, rows: 2 * wideRows},
	{name: "200-columns", shape: manyColumns, rows: wideRows / 20},
	{name: "100kb-json", shape: documents, rows: wideRows / 1000},
	{name: "quoting", shape: quotedOrders},
	{name: "dmy-dates", format: asDMY},
	{name: "win1252", shape: westernOrders, format: asWin1252},
	{name: "uuid-keys", shape: uuidOrders},
	{name: "upsert", upsert: true, before: 0.5, rows: wideRows / 2},
	{name: "refresh", refresh: true, before: 1.1, rows: wideRows / 2},
}

func wideCases() (all []benchCase) {
	for _, on := range to(postgres, dsql, mySQL, sqlite, dynamoDB, staging) {
		for _, c := range variations {
			if c.before > 0 && on.hollow {
				continue
			}
			c.name, c.to, c.rows = "wide/"+on.name+"/"+c.name, to(on), cmp.Or(c.rows, wideRows)
			if on == dynamoDB {
				c.rows, c.soleWriter = c.rows/2, true // its rows cost the most, and its baseline has no conditions
			}
			c.baselines = []baseline{fitting(on, c)}
			all = append(all, c)
		}
		if on.connect != nil {
			all = append(all, benchCase{
				name: "wide/" + on.name + "/small", to: to(on), rows: 1000 * smallRows, client: smallCopies, once: true,
				baselines: []baseline{{name: "a bare 10-row load", prepare: oneByOne(on.connect)}},
			})
		}
	}
	return append(all, benchCase{
		name: "wide/fan-out", to: to(dsql, mySQL, postgres), rows: wideRows,
		baselines: []baseline{{name: "three bare loads in turn", prepare: eachInTurn}},
	})
}

// fitting is how one would do the case's load without copyfan.
func fitting(on *target, c benchCase) baseline {
	b := on.bare
	switch {
	case on == postgres && !c.upsert && c.format != asParquet:
		return direct
	case on == dsql && c.upsert:
		b = awsLoader // DSQL has no temporary table to COPY into
	}
	if c.upsert {
		b.name += ", as an upsert"
	} else if c.refresh {
		b.name += ", after DELETE"
	}
	return b
}

func eachInTurn(t *trial, _ *store) load {
	var loads []load
	for i, on := range t.to {
		loads = append(loads, on.bare.prepare(t, t.stores[i]))
	}
	return func() sample {
		return t.timed(func() {
			for _, load := range loads {
				load()
			}
		})
	}
}
