package layerwise

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/kernel"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// kernelTimes holds a step's milliseconds by kind of operator.
type kernelTimes map[string]records.Value

func (t kernelTimes) total() (sum records.Value) {
	for _, kind := range semconv.OperatorKinds {
		sum += t[kind]
	}
	return sum
}

// node is a module, or a kernel if it has no children. A module's time is that of the kernels in it.
type node struct {
	Entry struct {
		Name         string   `json:"name"`
		Microseconds *float64 `json:"cuda_time_us"`
	} `json:"entry"`
	Children []node `json:"children"`
}

// readStep also returns the number of running sequences, if the file has it.
func readStep(section json.RawMessage) (times kernelTimes, running *int, err error) {
	var step struct {
		Metadata struct {
			Running *int `json:"num_running_seqs"`
		} `json:"metadata"`
		Roots []node `json:"summary_stats"`
	}
	if err := json.Unmarshal(section, &step); err != nil {
		return nil, nil, err
	}
	times = kernelTimes{}
	seen := map[string]bool{}
	for _, root := range step.Roots {
		// vLLM lists a root once for each call, every time with the sum of all calls.
		if seen[root.Entry.Name] {
			continue
		}
		seen[root.Entry.Name] = true
		if err := times.add(root, kernel.Other); err != nil {
			return nil, nil, err
		}
	}
	if times.total() == 0 {
		return nil, nil, errors.New("summary_stats has no GPU kernel time")
	}
	return times, step.Metadata.Running, nil
}

// add counts the kernels under n. The kind is what the enclosing modules suggest.
func (t kernelTimes) add(n node, kind kernel.Kind) error {
	name := n.Entry.Name
	if n.Entry.Microseconds == nil || *n.Entry.Microseconds < 0 {
		return fmt.Errorf("%q has no valid cuda_time_us", name)
	}
	if len(n.Children) == 0 {
		t[kernelKind(name, kind).String()] += records.Value(*n.Entry.Microseconds / 1000)
		return nil
	}
	switch class, _, _ := strings.Cut(name, "("); class {
	case "Attention":
		kind = kernel.Attention
	case "Sampler":
		kind = kernel.Sampling
	}
	for _, child := range n.Children {
		if err := t.add(child, kind); err != nil {
			return err
		}
	}
	return nil
}

func kernelKind(name string, ofModule kernel.Kind) kernel.Kind {
	if own := kernel.Parse(name).Kind; own == kernel.Communication || ofModule == kernel.Other {
		return own
	}
	return ofModule
}
