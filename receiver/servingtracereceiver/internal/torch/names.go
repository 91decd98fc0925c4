package torch

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

const (
	ascendName   = "trace_view.json"
	ascendOutput = "ASCEND_PROFILER_OUTPUT"
	// mostRanksInStage is above the ranks of any pipeline stage.
	mostRanksInStage = 1 << 16
)

var (
	hostAndPID = regexp.MustCompile(`^(.+)_(\d+)(?:\.\d+\.pt\.trace\.|_\d+_ascend_pt$)`)
	parallel   = regexp.MustCompile(`(?:^|_)dp(\d+)_pp(\d+)_tp(\d+)_`)
	// vllmRank gives what stands before the ranks, and the last of them.
	vllmRank    = regexp.MustCompile(`^(|.*?[-_])(?:dp\d+_pp\d+_tp\d+_(?:[a-z]+\d+_)*)?rank[-_]?(\d+)(?:[._]|$)`)
	ascendInfo  = regexp.MustCompile(`^profiler_info(?:_(\d+))?\.json$`)
	sglangRanks = regexp.MustCompile(`(?:^|-)(TP|DP|PP)-?(\d+)`)

	errNotAnalysed = errors.New("its folder has no " + ascendOutput + "/" + ascendName +
		" yet; run torch_npu.profiler.profiler.analyse on the folder to make it")
)

// AwaitsAnalysis reports whether a file is the profiler_info of an Ascend folder that holds only raw data so far.
func AwaitsAnalysis(path string) bool {
	folder := filepath.Dir(path)
	if !ascendInfo.MatchString(filepath.Base(path)) {
		return false
	}
	outputs, err := os.ReadDir(filepath.Join(folder, ascendOutput))
	for _, output := range outputs {
		if strings.HasPrefix(output.Name(), ascendName) {
			return false
		}
	}
	return err == nil || errors.Is(err, fs.ErrNotExist)
}

// refusalByName returns why a file need not be read, or nil.
func refusalByName(path string) error {
	name := filepath.Base(path)
	switch {
	case strings.Contains(name, ".async_llm."):
		return fmt.Errorf("%w: it is the API server's", source.ErrNoSteps)
	case ascendInfo.MatchString(name):
		return errNotAnalysed
	}
	return nil
}

// identify combines what a trace and its name say of the process that wrote it.
func (t *trace) identify(path string) (event.Process, source.Worker) {
	name := filepath.Base(path)
	worker := source.Worker{Rank: t.rank, World: t.world, Whole: t.whole, Merged: t.label != ""}
	if strings.HasPrefix(name, ascendName) {
		// It lies in <worker>_<time>_ascend_pt/ASCEND_PROFILER_OUTPUT.
		folder := filepath.Dir(filepath.Dir(path))
		name, worker.Rank = filepath.Base(folder), ascendRank(folder)
	}
	worker.Leads = worker.Rank <= 0
	named := readVLLMName(name, &worker) || readSGLangName(cmp.Or(t.label, name), &worker)

	process := event.Process{Host: t.host, PID: t.steps[0].pid, Rank: worker.Replica}
	if m := hostAndPID.FindStringSubmatch(name); m != nil && !named && m[2] == strconv.FormatInt(process.PID, 10) {
		process.Host = cmp.Or(process.Host, event.ValidText(m[1]))
	}
	process.Host = cmp.Or(process.Host, semconv.UnknownHost)
	for _, s := range t.steps {
		var batch [2]int64
		if s.shape != nil {
			batch = [2]int64{s.shape.requests, s.shape.tokens}
		}
		worker.Batches = append(worker.Batches, batch)
	}
	return process, worker
}

func ascendRank(folder string) int64 {
	entries, _ := os.ReadDir(folder) // The folder's name may tell instead.
	for _, entry := range entries {
		if m := ascendInfo.FindStringSubmatch(entry.Name()); m != nil {
			return count(m[1])
		}
	}
	return event.Unknown
}

// readVLLMName reports whether a name is like rank1, 17-rank-1 or dp0_pp0_tp1_dcp0_ep1_rank1.
func readVLLMName(name string, worker *source.Worker) bool {
	m := vllmRank.FindStringSubmatch(name)
	if m == nil {
		return false
	}
	worker.Rank, worker.Group = count(m[2]), "vllm "+m[1]
	worker.Leads = worker.Rank == 0
	if m := parallel.FindStringSubmatch(name); m != nil {
		worker.Replica, worker.Leads = m[1], m[2] == "0" && m[3] == "0"
	}
	return true
}

// readSGLangName reports whether a name is like 17.5-TP-1-DP-0, or a merged trace's label like TP01-DP00.
func readSGLangName(name string, worker *source.Worker) bool {
	tensor, data, stage := sglangRank(name, "TP"), sglangRank(name, "DP"), max(sglangRank(name, "PP"), 0)
	if tensor == event.Unknown {
		return false
	}
	profile, _, _ := strings.Cut(name, "TP")
	worker.Rank, worker.Group = stage*mostRanksInStage+tensor, "sglang "+profile
	// With data-parallel attention, the tensor-parallel rank counts on through the replicas.
	worker.Leads = stage == 0 && (tensor == 0 || tensor == data)
	if data != event.Unknown {
		worker.Replica = strconv.FormatInt(data, 10)
	}
	return true
}

// sglangRank returns the rank of one sort in a name, or event.Unknown.
func sglangRank(name, sort string) int64 {
	for _, m := range sglangRanks.FindAllStringSubmatch(name, -1) {
		if m[1] == sort {
			return count(m[2])
		}
	}
	return event.Unknown
}
