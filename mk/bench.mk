.PHONY: bench fuzz

# Every figure of docs/performance.md, in about ten minutes. Linux only.
# RECORDING names a vLLM recording's folder to use instead of a constructed one.
bench: build bench-torch bench-recorder
	scripts/tool prometheus
	go test -tags e2e -run '^$$' -bench . -benchtime 3x -timeout 30m ./test/bench -sqlite "$$(scripts/tool sqlite3=3.53.4 sqlite=3.53.4)" -recording '$(abspath $(RECORDING))'
	go test -run '^$$' -bench . -benchtime 20x ./test/integration
	go test -tags e2e -run '^$$' -bench 'Idle|Sidecar/1m' -benchtime 1x ./test/soak

# Each fuzz target in turn. `make test` runs only their seeds.
FUZZTIME := 2m
fuzz:
	grep -r -o --include '*_test.go' '^func Fuzz[A-Za-z]*' . | while IFS=': ' read -r file _ target; do \
		go test -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 1s "$$(dirname "$$file")" || exit; \
	done
