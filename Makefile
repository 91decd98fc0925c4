# ocb's own settings, so that every build shares one cache.
export CGO_ENABLED := 0
export GOFLAGS += -trimpath
# The linter caches its findings with their paths, so another checkout's cache gives false ones.
export GOLANGCI_LINT_CACHE := $(CURDIR)/build/lint-cache

COLLECTOR_VERSION := v0.166.0
# The last that the Go module proxy serves. It holds Jaeger 2.13.
JAEGER2_VERSION := v1.76.0
SEED := 1
SOAK := go test -tags e2e -count 1 -v -parallel 16 -timeout 60m ./test/soak -seed $(SEED)
DEMO := testdata/recordings/serve-stall/prof

.PHONY: build demo demo-jaeger test test-race test-e2e test-install test-jaeger2 lint generate check-generated clean
.PHONY: soak soak-short bench-sidecar bin/servingtrace bin/otelcol-servingtrace

build: bin/servingtrace bin/otelcol-servingtrace

bin/servingtrace:
	go build -o $@ ./cmd/servingtrace

bin/otelcol-servingtrace: build/tools/builder
	build/tools/builder --config builder-config.yaml
	mkdir -p bin && mv build/otelcol/otelcol-servingtrace $@

build/tools/builder: Makefile
	env -u GOOS -u GOARCH GOBIN=$(CURDIR)/build/tools go install go.opentelemetry.io/collector/cmd/builder@$(COLLECTOR_VERSION)

demo: bin/servingtrace
	mkdir -p build/demo
	bin/servingtrace export $(DEMO) --output build/demo/spans.jsonl >/dev/null
	bin/servingtrace report $(DEMO) --out build/demo

demo-jaeger: bin/servingtrace
	scripts/demo-jaeger $(DEMO)

test:
	go test ./...

# These go through many recordings in turn, which takes the detector ten times as long. `make test` runs them.
SWEEPS := WithoutAKind|FalsifiesNothing|Digest|GroundTruth|OnEveryRecording|SameSpansThrough|SameSpansWhen
test-race:
	CGO_ENABLED=1 go test -race -timeout 40m -skip '$(SWEEPS)' ./...

# The built binaries against a real Jaeger and a real Prometheus.
test-e2e: build
	scripts/tool jaeger-all-in-one
	scripts/tool prometheus
	scripts/tool docker-compose
	scripts/tool python=3 pandas
	scripts/tool duckdb duckdb-cli
	go test -tags e2e -count 1 -v -skip 'Jaeger2|Install' ./test/e2e

# Kills, outages, a full disk and a gateway, then the benchmark. Linux only; about 35 minutes.
soak: build
	scripts/tool prometheus
	$(SOAK) -bench . -benchtime 1x

soak-short: build
	scripts/tool prometheus
	$(SOAK) -bench 'Sidecar|Idle|HeavyLoads' -benchtime 1x -short

bench-sidecar: build
	scripts/tool prometheus
	$(SOAK) -bench . -benchtime 1x -run '^$$'

# `go install` and an ocb build of the last commit, outside the checkout.
test-install: build/tools/builder
	go test -tags e2e -count 1 -v -timeout 30m -run Install ./test/e2e

test-jaeger2: build build/tools/jaeger2/jaeger
	go test -tags e2e -count 1 -v -run Jaeger2 ./test/e2e

build/tools/jaeger2/jaeger:
	mkdir -p $(@D) && echo 'module jaeger2' > $(@D)/go.mod
	cd $(@D) && go get -tool github.com/jaegertracing/jaeger/cmd/jaeger@$(JAEGER2_VERSION) && go build github.com/jaegertracing/jaeger/cmd/jaeger

lint:
	go vet -tags e2e,captures ./...
	"$$(scripts/tool golangci-lint=2.12.2)" run

generate:
	go generate ./...

check-generated: generate
	go mod tidy -diff
	@git diff --exit-code -- '*generated_*' '*documentation.md' '*/README.md'
	@test -z "$$(git ls-files --others --exclude-standard -- '*generated_*')"

clean:
	rm -rf bin build

include mk/*.mk
