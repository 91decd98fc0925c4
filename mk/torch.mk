TORCH := ./receiver/servingtracereceiver/internal/torch

.PHONY: test-captures bench-torch

# CAPTURES is a folder of folders, each with a gzipped trace and its EXPECTED.txt.
test-captures:
	@test -n "$(CAPTURES)" || { echo "usage: make $@ CAPTURES=FOLDER" >&2; exit 2; }
	go test -tags captures -count 1 -v -run TestCaptures ./test/integration -captures "$(abspath $(CAPTURES))"

# Linux only. TRACES may list further gzipped traces.
bench-torch:
	TRACES="$(abspath $(TRACES))" go test -run '^$$' -bench Traces -benchtime 20x -cpu 1 $(TORCH)
	go test -run '^$$' -bench Gigabyte -benchtime 1x -cpu 1 $(TORCH)
