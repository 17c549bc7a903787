LINT := bin/golangci-lint
SERVERS := integration/stack up && eval "$$(integration/stack env)"

.PHONY: build dist demo test race slow versions lint fuzz simulation chaos chaos-log endurance tables bench bench-peers screenshot clean

build:
	go build -o bin/ladle ./cmd/ladle

# Choose as in: make dist PLATFORMS=linux/amd64 VERSION=v1.0.0
dist:
	cmd/ladle/packaging/dist

demo: build
	@integration/demo bin/ladle

# The packages that start goroutines. Their tests run under the race detector, and fail if a goroutine is left.
CONCURRENT := ./pipeline/... ./source/... ./sink/... $(addprefix ./internal/,broker dataset db/mysql db/postgres db/sqldb fs kafka metastore monitor partfiles progress secrets status)

test:
	$(SERVERS) && go test -count=1 -timeout 25m $$(go list ./... | grep -vxF "$$(go list $(CONCURRENT))") && go test -count=1 -tags odbc ./internal/db/db2
	$(MAKE) race

race:
	$(SERVERS) && go test -count=1 -race -timeout 25m $(CONCURRENT) $(FLAGS)

# The tests that need clusters of their own, or minutes. Choose as in: make slow FLAGS='-run TestSlowThreeDataNodes'
slow:
	$(SERVERS) && LADLE_TEST_SLOW=1 go test -count=1 -p 1 -v -timeout 60m ./integration/... -run '^TestSlow' $(FLAGS)

# The main job, export and Hive on the oldest and the newest servers, each in a stack of its own.
versions:
	$(SERVERS) && LADLE_TEST_SLOW=1 go test -count=1 -v -timeout 30m ./integration/versions $(FLAGS)

# go vet sees the default build, and the linter the one with ODBC.
lint: $(LINT)
	go vet ./...
	integration/stack up odbc && eval "$$(integration/stack env odbc)" && $(LINT) run ./...

$(LINT):
	GOBIN=$(CURDIR)/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

# Searches with each fuzz target in turn. Choose as in: make fuzz FUZZTIME=10s FUZZ=Parquet FLAGS='-parallel 1'
FUZZTIME ?= 2m
fuzz:
	@failed=; for found in $$(grep -ro --include='*_test.go' '^func Fuzz[A-Za-z0-9_]*' . | sed 's/func //' | grep ':.*$(FUZZ)' | sort); do \
		echo "== $$found"; \
		go test -run '^$$' -fuzz "^$${found#*:}\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 200x $(FLAGS) "$$(dirname "$${found%:*}")" || failed="$$failed $$found"; \
	done; test -z "$$failed" || { echo "failed:$$failed"; exit 1; }

simulation:
	go test -count=1 -v -run Simulation ./offsets -histories 100000
	go test -count=1 -v -run Simulation ./source/log -histories 5000

# Pass flags as in: make chaos FLAGS='-faults 200 -seed 7'
chaos:
	go test -count=1 -v -timeout 60m -run 'TestChaos$$' ./integration/chaos -clusters -faults 300 $(FLAGS)

# The same for --incremental log, with lost logs and failovers. Pass flags as in: make chaos-log FLAGS='-seed 7'
chaos-log:
	$(SERVERS) && go test -count=1 -v -timeout 60m -run 'TestLogChaos/postgres' ./integration/chaos -long -faults 300 $(FLAGS)
	$(SERVERS) && go test -count=1 -v -timeout 60m -run 'TestLogChaos/(mariadb|mysql)' ./integration/chaos -long -faults 200 $(FLAGS)

# Pass flags as in: make endurance FLAGS='-endurance held -hold 2m'
endurance:
	$(SERVERS) && go test -count=1 -v -timeout 60m -run TestEndurance ./integration/chaos -endurance held,update,snapshot $(FLAGS)

# Measures one process with 200 tables, and times the moves of killed processes' tables.
tables:
	$(SERVERS) && go test -count=1 -v -timeout 30m -run 'TestManyTables|TestEachProcessIsKilled' ./integration/cluster -tables 200 -timed $(FLAGS)

# Pass flags as in: make bench FLAGS='-rows 300000 -only import'
bench: build
	$(SERVERS) && go run ./integration/bench $(FLAGS)

bench-peers: build
	$(SERVERS) && go run ./integration/bench -peers "$$(integration/bench/peers/install)" -only '^(peers|backlog)/' $(FLAGS)

screenshot:
	$(SERVERS) && go test -count=1 -run TestScreenshot ./integration/monitor -screenshot $(CURDIR)/docs/page.png $(FLAGS)

clean:
	integration/stack down
	rm -rf bin
