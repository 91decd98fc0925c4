.PHONY: test-browser lint-page

# report.html in headless Chromium, which must be on PATH.
test-browser: bin/servingtrace
	go test -tags e2e -count 1 -v ./test/browser

lint: lint-page

lint-page:
	"$$(scripts/tool biome=2.4.8)" ci --error-on-warnings cmd/servingtrace/internal/output/report/page
