PREFIX ?= /usr/local
BIN ?= bin/copyfan
# The latest tag of the form v1.2.3 or, with none, the commit.
VERSION ?= $(or $(patsubst v%,%,$(shell git describe --tags --match 'v[0-9]*' 2>/dev/null)),0.0.0$(shell git log -1 --date=format:%Y%m%d%H%M --format=+%cd.%h 2>/dev/null))
# Those that take longest start first.
PACKAGES ?= $(addprefix ./conformance/,workbench dumps commit contract crash operations) ./...
ALL ?= 0
FUZZTIME ?= 10s
BENCH ?= .
SCALE ?= 1
REPS ?= 0
PROFILE ?= 0
TRIALS ?= 64
CROWDS ?= 8
OBJECTS ?= 2000
FAULTS ?= .
MIGRATION_FAULTS ?= 8
SEED ?= 1

TOOLS = $(shell scripts/install-tools where)
# Runs a command with one set of database servers for all the packages that it tests.
WITH_SERVERS = go run ./conformance/cmd/servers

.PHONY: build install dist dist-test demo test lint fuzz chaos chaos-migrate bench microbench tools clean

# Builds bin/copyfan. Needs Go and a C compiler.
build:
	go build -ldflags '-X main.version=$(VERSION) $(LINK_FLAGS)' -o '$(BIN)' ./cmd/copyfan

install: build
	mkdir -p '$(DESTDIR)$(PREFIX)/bin' '$(DESTDIR)$(PREFIX)/share/copyfan'
	install -m 0755 '$(BIN)' '$(DESTDIR)$(PREFIX)/bin/copyfan'
	install -m 0644 packaging/copyfan.yaml '$(DESTDIR)$(PREFIX)/share/copyfan'

# Builds an archive and a .deb in dist/.
dist: export GOFLAGS += -trimpath
dist:
	rm -rf dist
	$(MAKE) build BIN=bin/copyfan-release LINK_FLAGS=-s
	scripts/package bin/copyfan-release '$(VERSION)' dist

# Installs from those and from a clone of the last commit, and loads rows with each. Needs psql.
dist-test: export GOFLAGS += -trimpath
dist-test: dist
	scripts/dist-test dist/* 'file://$(CURDIR)'

# Loads a sample through the proxy into its embedded database. Needs no more than build.
demo: build
	@go run ./examples/demo bin/copyfan

# Installs what the tests need while it builds, then lints and tests. All steps share one set of flags, so that
# nothing is compiled twice. Optimising the C would take longer than it saves, and under the race detector
# the stand-ins would spend most of their time in regexp. Tests wait a lot, so more run at once than there are cores.
test: export GOFLAGS += -race '-gcflags=all=-dwarf=false -d=checkptr=0' '-gcflags=regexp/...=-dwarf=false -race=false'
test: export CGO_CFLAGS = -O0
test: export COPYFAN_TEST_ALL = $(ALL)
test: export GOGC = 400
test: export GORACE = atexit_sleep_ms=0
test: export COPYFAN_BIN = $(CURDIR)/bin/copyfan-race
test:
	@scripts/install-tools compiler
	$(MAKE) -j2 tools build BIN="$$COPYFAN_BIN" LINK_FLAGS=-s
	$(MAKE) lint
	$(WITH_SERVERS) go test -count=1 -vet=off -p=4 -timeout=12m $(PACKAGES)

# Its govet is go vet. The cache holds findings by their files' paths, so each checkout needs its own.
lint: export GOLANGCI_LINT_CACHE = $(CURDIR)/bin/lint-cache
lint:
	@scripts/install-tools linter
	"$(TOOLS)/lint/bin/golangci-lint" run $(PACKAGES)

fuzz: tools
	$(WITH_SERVERS) scripts/fuzz $(FUZZTIME)

# Breaks each job of the crash test in TRIALS ways, or in all, and then CROWDS times with several clients at once.
# Then kills one of three replicas that load OBJECTS from a queue.
chaos: export COPYFAN_BIN = $(CURDIR)/bin/copyfan
chaos: tools build chaos-migrate
	COPYFAN_CRASH=$(TRIALS) COPYFAN_CROWDS=$(CROWDS) COPYFAN_FAULTS='$(value FAULTS)' COPYFAN_SEED=$(SEED) \
		$(WITH_SERVERS) go test -count=1 -v -parallel=4 -timeout=1h ./conformance/crash
	COPYFAN_OBJECTS=$(OBJECTS) COPYFAN_SEED=$(SEED) go test -count=1 -v -timeout=1h ./conformance/ingest -run=Queues/replicas

# Migrates a database that is being written into each main target, with kills of copyfan and crashes of the source.
chaos-migrate: export COPYFAN_BIN = $(CURDIR)/bin/copyfan
chaos-migrate: tools build
	COPYFAN_MIGRATIONS=$(MIGRATION_FAULTS) COPYFAN_SEED=$(SEED) \
		$(WITH_SERVERS) go test -count=1 -v -timeout=1h -run KillsAndRestarts ./conformance/migration

# Times whole loads beside their baselines. docs/performance.md explains the settings.
bench: export COPYFAN_BIN = $(CURDIR)/bin/copyfan
bench: tools build
	go test ./conformance/bench -v -run='^$$' -bench=Load -benchtime=1x -timeout=0 -args \
		-cases='$(value BENCH)' -scale=$(SCALE) -reps=$(REPS) -profile=$(PROFILE)

# Each package's own benchmarks. They take turns, so that one does not slow another.
microbench: tools
	$(WITH_SERVERS) go test -p=1 -run='^$$' -bench='$(value BENCH)' -timeout=1h $$(go list $(PACKAGES) | grep -v /conformance/bench)

tools:
	@scripts/install-tools

clean:
	rm -rf bin dist
