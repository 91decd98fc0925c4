// Package layerwise reads the profiling_bs<B>_pl<P>.json files of vLLM's layerwise
// profiler. They hold kernel times and no timestamps, so they give heat maps and no spans.
package layerwise

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/heatmap"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/textfile"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver"
)

// Total names the measure that is the sum of all kernels.
const Total = "kernel time"

var (
	fileName  = regexp.MustCompile(`^profiling_bs(\d{1,9})_pl(\d{1,9})\.json$`)
	decodeKey = regexp.MustCompile(`^decode(_\d+)?$`)
)

// Find returns the layerwise files among paths and below them, and the paths that are
// left for the receiver: all but those whose only data are layerwise files.
func Find(paths []string) (files, rest []string) {
	for _, path := range paths {
		found, others := search(path)
		if len(found) == 0 || others {
			rest = append(rest, path)
		}
		files = append(files, found...)
	}
	slices.Sort(files)
	return slices.Compact(files), rest
}

// search counts what it cannot read among the others, so that the receiver reports it.
func search(root string) (files []string, others bool) {
	for _, found := range servingtracereceiver.Search(root) {
		switch {
		case found.Err == nil && IsProfileName(found.Path):
			files = append(files, absolute(found.Path))
		case found.Err != nil, found.IsInput:
			others = true
		}
	}
	return files, others
}

// IsProfileName reports whether a file has the name of a layerwise profile.
func IsProfileName(path string) bool { return fileName.MatchString(filepath.Base(path)) }

// absolute gives a named file the path that a search of its folder gives it, so that it is not read twice.
func absolute(path string) string {
	folder, err := filepath.Abs(filepath.Dir(path))
	if err == nil {
		folder, err = filepath.EvalSymlinks(folder)
	}
	if err != nil {
		return path
	}
	return filepath.Join(folder, filepath.Base(path))
}

// Read returns the prefill and decode maps of files that Find returned. A file
// that cannot be read is a failed cell, and one of failures. There are no maps if
// none can be read, or if two are of one cell.
func Read(files []string) (maps []heatmap.Map, failures []error) {
	prefill := heatmap.Map{Phase: semconv.Prefill, LengthAxis: heatmap.PromptAxis}
	prefill.Note = "From layerwise profiles: the sum of the GPU kernels, which is less than the step's latency."
	decode := heatmap.Map{Phase: semconv.Decode, LengthAxis: heatmap.PromptAxis}
	decode.Note = prefill.Note + " Median of the steps with the whole batch."
	seen := map[heatmap.GridPoint]string{}
	for _, path := range files {
		point := gridPointOf(path)
		if other, ok := seen[point]; ok {
			return nil, []error{fmt.Errorf("%s and %s are of the same batch size and prompt length: report one folder at a time",
				other, path)}
		}
		seen[point] = path
		prefills, decodes, err := readFile(path, point)
		noData := &heatmap.NoData{Status: "no step", Reason: "The file has no such step with the whole batch."}
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", path, err))
			noData = &heatmap.NoData{Status: "failed", Reason: err.Error()}
		}
		prefill.Cells = append(prefill.Cells, cellOf(point, prefills, noData))
		decode.Cells = append(decode.Cells, cellOf(point, decodes, noData))
	}
	if len(failures) == len(files) {
		return nil, failures
	}
	measures := []string{Total}
	for _, kind := range semconv.OperatorKinds {
		measures = append(measures, records.OperatorLabel(kind))
	}
	return []heatmap.Map{prefill.Complete(measures), decode.Complete(measures)}, failures
}

func gridPointOf(path string) heatmap.GridPoint {
	match := fileName.FindStringSubmatch(filepath.Base(path))
	batch, _ := strconv.Atoi(match[1]) // Nine digits fit.
	prompt, _ := strconv.Atoi(match[2])
	return heatmap.GridPoint{Batch: batch, Prompt: prompt}
}

func cellOf(point heatmap.GridPoint, steps []kernelTimes, noData *heatmap.NoData) heatmap.Cell {
	cell := point.Cell()
	if len(steps) == 0 {
		cell.NoData = noData
		return cell
	}
	cell.Steps = len(steps)
	cell.Values = map[string]records.Value{Total: records.Gather(steps, kernelTimes.total).Median()}
	for _, kind := range semconv.OperatorKinds {
		times := records.Gather(steps, func(t kernelTimes) records.Value { return t[kind] })
		cell.Values[records.OperatorLabel(kind)] = times.Median()
	}
	return cell
}

func readFile(path string, point heatmap.GridPoint) (prefills, decodes []kernelTimes, err error) {
	sections, err := readSections(path)
	if err != nil {
		return nil, nil, err
	}
	if err := checkContext(sections["context"], point); err != nil {
		return nil, nil, err
	}
	if sections[semconv.Prefill] == nil {
		return nil, nil, errors.New(`no "prefill" section`)
	}
	for key, section := range sections {
		if key != semconv.Prefill && !decodeKey.MatchString(key) {
			continue
		}
		times, running, err := readStep(section)
		switch {
		case err != nil:
			return nil, nil, fmt.Errorf("%s: %w", key, err)
		case key == semconv.Prefill:
			prefills = append(prefills, times)
		case running == nil || *running == point.Batch:
			// The script can let requests finish from step to step.
			decodes = append(decodes, times)
		}
	}
	return prefills, decodes, nil
}

func readSections(path string) (sections map[string]json.RawMessage, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(textfile.NewReader(file))
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(data, &sections); err != nil {
		return nil, fmt.Errorf("not a layerwise profile's JSON: %w", err)
	}
	return sections, nil
}

func checkContext(section json.RawMessage, point heatmap.GridPoint) error {
	if section == nil {
		return errors.New(`no "context" section`)
	}
	var context struct {
		Batch  int `json:"batch_size"`
		Prompt int `json:"prompt_len"`
	}
	if err := json.Unmarshal(section, &context); err != nil {
		return fmt.Errorf("context: %w", err)
	}
	if heatmap.GridPoint(context) != point {
		return fmt.Errorf("the name does not match batch_size %d and prompt_len %d in the context",
			context.Batch, context.Prompt)
	}
	return nil
}
