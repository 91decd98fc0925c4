# The Python recorder. See docs/recorder.md.
RECORDER_PYTHON := cd recorder && PYTHONDONTWRITEBYTECODE=1 python3
RECORDER_E2E := go test -tags e2e -count 1 -v -timeout 30m ./test/recorder

.PHONY: check-recorder lint-recorder test-recorder test-recorder-live test-recorder-vllm test-recorder-sglang bench-recorder

check-recorder: lint-recorder test-recorder test-recorder-live

lint-recorder:
	ruff="$$(scripts/tool ruff=0.16.9)" && cd recorder && "$$ruff" check --no-cache && "$$ruff" format --no-cache --check
	mypy="$$(scripts/tool mypy=2.3.0)" && cd recorder && "$$mypy" --cache-dir ../build/mypy

test-recorder:
	$(RECORDER_PYTHON) -m unittest

# A stand-in for vLLM overruns a small disk budget while the built collector follows.
test-recorder-live: build
	$(RECORDER_E2E) -skip Real

# VLLM_MODEL is needed. VLLM_RUN, VLLM_TRUTH, VLLM_RECENT (true or false), SCENARIOS (a pattern) and KEEP (a folder) are optional.
test-recorder-vllm: build
	$(RECORDER_E2E) -run 'RealVLLM/($(SCENARIOS))' -vllm-run '$(VLLM_RUN)' -vllm-model '$(VLLM_MODEL)' \
		-vllm-truth '$(VLLM_TRUTH)' -vllm-recent=$(or $(VLLM_RECENT),false) -keep '$(KEEP)'

# The variables are as above, with SGLANG_STAND_INS (true or false).
test-recorder-sglang: build
	$(RECORDER_E2E) -run 'RealSGLang/^($(or $(SCENARIOS),.*))$$' -sglang-run '$(SGLANG_RUN)' -sglang-model '$(SGLANG_MODEL)' \
		-sglang-truth '$(SGLANG_TRUTH)' -sglang-stand-ins=$(or $(SGLANG_STAND_INS),false) -keep '$(KEEP)'

# It compares with the recorder of 0.1, from the history. With VLLM_MODEL it also runs on a real scheduler.
bench-recorder:
	mkdir -p build/recorder-0.1 && git archive 37458b1:recorder | tar -x -C build/recorder-0.1
	$(RECORDER_PYTHON) -m tests.benchmark ../build/recorder-0.1
	$(if $(VLLM_MODEL),cd recorder && $(VLLM_RUN) python3 -B -m tests.real.cost $(VLLM_MODEL))
