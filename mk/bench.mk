.PHONY: bench bench-commands bench-scaling bench-top fuzz

BASELINE := 37458b1
RUNS := 1
BENCH = go test -tags e2e -run '^$$' -benchtime $(RUNS)x -timeout 0 ./test/bench -seed $(SEED)

# Every figure of docs/performance.md. Linux only.
bench: build bench-commands bench-scaling bench-top bench-torch bench-recorder
	scripts/tool prometheus
	go test -tags e2e -run '^$$' -timeout 0 -bench 'Idle|Sidecar/1m|BesideRecorder' -benchtime 1x ./test/soak

# INPUT, SIZE and JOB are patterns that choose a part, as in INPUT=recorder SIZE=usual JOB='grpc|report'.
# RECORDING may name a real recording's folder, which is then timed as the input `given`.
bench-commands: bin/servingtrace build/baseline/servingtrace
	$(BENCH) -bench 'Commands/($(INPUT))/($(SIZE))/($(JOB))' -release $(CURDIR)/build/baseline/servingtrace \
		-sqlite "$$(scripts/tool sqlite3=3.53.4 sqlite=3.53.4)" -recording '$(abspath $(RECORDING))'

bench-scaling: bin/servingtrace
	$(BENCH) -bench ManyWorkers
	go test -run '^$$' -bench . -benchtime 20x ./test/integration

bench-top: bin/servingtrace
	$(BENCH) -bench TopBeside

build/baseline/servingtrace:
	mkdir -p $(@D)/source && git archive $(BASELINE) | tar -x -C $(@D)/source
	go -C $(@D)/source build -buildvcs=false -o ../servingtrace ./cmd/servingtrace

# Each fuzz target in turn. `make test` runs only their seeds.
FUZZTIME := 2m
fuzz:
	grep -r -o --include '*_test.go' '^func Fuzz[A-Za-z0-9_]*' . | while IFS=': ' read -r file _ target; do \
		go test -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 1s "$$(dirname "$$file")" || exit; \
	done
