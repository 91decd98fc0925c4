package format

import (
	"path/filepath"
	"regexp"
	"slices"
)

// Other is a kind of file that is known to be no input.
type Other struct {
	// What ends a sentence that begins "it is", and may say what to do instead.
	What string
	// Expected is whether such files usually lie beside a recording, so that they need no warning.
	Expected bool

	// A file is of this kind if its path, with forward slashes, or its start matches.
	path, content *regexp.Regexp
}

const (
	recordRequests = "record the server with servingtrace's recorder, or start vLLM with --otlp-traces-endpoint"
	recordSteps    = "record a torch profiler trace instead, with vLLM's --profiler-config and POST /start_profile"
)

var (
	databaseSideFile = regexp.MustCompile(`-(wal|shm|journal)(\.\w+)?$`)
	nsightTables     = regexp.MustCompile(`StringIds|NVTX_EVENTS|TARGET_INFO_|CUPTI_ACTIVITY_KIND_`)

	nsight = &Other{
		What:    "a profile of NVIDIA Nsight, which is not read; " + recordSteps,
		path:    regexp.MustCompile(`\.(nsys-rep|qdrep|qdstrm|ncu-rep)$`),
		content: regexp.MustCompile(`^NVIDIA Tegra Profiler Report`),
	}
)

// others is searched in order.
var others = []*Other{
	nsight,
	{What: "empty", Expected: true, content: regexp.MustCompile(`^$`)},
	{What: "a side file of a database, and is read with it; give the database", Expected: true, path: databaseSideFile},
	{
		What: "part of an Ascend profile, of which only trace_view.json is read; " +
			"if there is none yet, torch_npu.profiler.profiler.analyse makes it",
		Expected: true,
		path:     regexp.MustCompile(`_ascend_pt/`),
	},
	{
		What:     "raw data of CANN's msprof; give the ms_service_*.db files or a trace_view.json",
		Expected: true,
		path:     regexp.MustCompile(`/PROF_\d+_\w+/`),
	},
	{
		What:     "a layerwise profile, which only servingtrace report reads, uncompressed and under its own name",
		Expected: true,
		path:     regexp.MustCompile(`/profiling_bs\d+_pl\d+\.json$`),
		content:  regexp.MustCompile(`"summary_stats"\s*:`),
	},
	{
		What:     "the torch profiler's table of totals; give the *.pt.trace.json.gz beside it",
		Expected: true,
		path:     regexp.MustCompile(`/profiler_out_\d+\.txt$`),
		content:  regexp.MustCompile(`Self CPU %\s+Self CPU`),
	},
	{
		What:     "part of a report; give the recording that it was made from",
		Expected: true,
		path:     regexp.MustCompile(`/(chrome_tracing\.json|summary\.json|report\.html|(request|batch|forward|experts|ep_balance|moe_analysis)\.csv)$`),
	},
	{
		What: "a benchmark's result, which shows only what the client saw; " + recordRequests,
		content: regexp.MustCompile(`"(request_throughput|mean_ttft_ms|ttfts|tokens_per_second|avg_latency)"\s*:|` +
			`= Serving Benchmark Result =`),
	},
	{
		What:    "Prometheus metrics, which show no single request or step; " + recordRequests,
		content: regexp.MustCompile(`(?m)^# (HELP|TYPE) \w|^(vllm|sglang):\w+\{`),
	},
	{
		What: "spans in Zipkin's format or as an SDK's console exporter prints them; " +
			"save them as OTLP, or download them from Jaeger",
		content: regexp.MustCompile(`"localEndpoint"\s*:|"context"\s*:\s*\{\s*"trace_id"`),
	},
	{
		What:    "an archive of a kind that is not read; unpack it first",
		content: regexp.MustCompile(`^(7z..'\x1c|Rar!\x1a|\x04"M\x18)`),
	},
	{
		What:    "a pointer of Git LFS, not the file itself; run git lfs pull",
		content: regexp.MustCompile(`^version https://git-lfs`),
	},
	{
		What: "a profile in a binary format of Perfetto, XLA or Python, which is not read; " + recordSteps,
		path: regexp.MustCompile(`\.(pftrace|perfetto-trace|xplane\.pb|pstats|prof)$`),
	},
	{
		What:     "a web page; if it came from a download, that did not fetch the file itself",
		Expected: true,
		content:  regexp.MustCompile(`^<(?i:!doctype html|html)`),
	},
	{
		What:     "a document, a table, a script or a setting",
		Expected: true,
		path:     regexp.MustCompile(`(?i)\.(md|rst|pdf|png|jpe?g|svg|csv|py|sh|ipynb|ya?ml|toml|ini|lock)$|/(README|LICENSE)[^/]*$`),
		content:  regexp.MustCompile(`"prof_dir"\s*:`),
	},
	{
		What: "a log, which lacks the times of requests and steps; " + recordRequests,
		path: regexp.MustCompile(`\.log(\.\d+)?(\.gz)?$|/nohup\.out$`),
		content: regexp.MustCompile(`(?m)(INFO|WARNING|DEBUG|ERROR) \d\d-\d\d \d\d:\d\d:\d\d|^INFO: {2,}|` +
			`^\[?\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d`),
	},
}

// otherOf returns the kind of a file that is no input, or nil.
func otherOf(path string, h head) *Other {
	// Each kind shows early, and there may be thousands of files to tell.
	start := h.text[:min(len(h.text), 8<<10)]
	for _, other := range others {
		if matches(other.path, filepath.ToSlash(path)) || (other.content != nil && other.content.Match(start)) {
			return other
		}
	}
	return nil
}

func isIgnoredByName(path string) bool {
	return slices.ContainsFunc(others, func(other *Other) bool { return matches(other.path, filepath.ToSlash(path)) })
}
