package torch

import (
	"cmp"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

const ascendName = "trace_view.json"

var (
	hostAndPID = regexp.MustCompile(`^(.+)_(\d+)(?:\.\d+\.pt\.trace\.|_\d+_ascend_pt$)`)
	parallel   = regexp.MustCompile(`(?:^|_)dp(\d+)_pp(\d+)_tp(\d+)_`)
	rankInName = regexp.MustCompile(`(?:rank-?|profiler_info_)(\d+)`)
)

// identify combines what a trace and its name say of the process that wrote it.
func (t *trace) identify(path string) (event.Process, source.Worker) {
	name := filepath.Base(path)
	ranked := name
	if strings.HasPrefix(name, ascendName) {
		// It lies in <worker>_<time>_ascend_pt/ASCEND_PROFILER_OUTPUT.
		folder := filepath.Dir(filepath.Dir(path))
		name, ranked = filepath.Base(folder), filepath.Base(folder)
		if info, _ := filepath.Glob(filepath.Join(folder, "profiler_info_*.json")); len(info) == 1 {
			ranked = filepath.Base(info[0])
		}
	}
	process := event.Process{Host: t.host, PID: t.steps[0].pid}
	if m := hostAndPID.FindStringSubmatch(name); m != nil && m[2] == strconv.FormatInt(process.PID, 10) {
		process.Host = cmp.Or(process.Host, event.ValidText(m[1]))
	}
	process.Host = cmp.Or(process.Host, semconv.UnknownHost)

	worker := source.Worker{Rank: t.rank, World: t.world, Whole: t.whole}
	if m := rankInName.FindStringSubmatch(ranked); m != nil && worker.Rank == event.Unknown {
		worker.Rank = count(m[1])
	}
	worker.Leads = worker.Rank <= 0
	if m := parallel.FindStringSubmatch(name); m != nil {
		process.Rank, worker.Replica, worker.Leads = m[1], m[1], m[2] == "0" && m[3] == "0"
	}
	for _, s := range t.steps {
		var batch [2]int64
		if s.shape != nil {
			batch = [2]int64{s.shape.requests, s.shape.tokens}
		}
		worker.Batches = append(worker.Batches, batch)
	}
	return process, worker
}
