package records

import (
	"cmp"
	"slices"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/summary"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// Collector builds a Run. The zero value is not usable: call NewCollector.
type Collector struct {
	run        Run
	schedulers map[Process]*Scheduler
	workers    map[workerKey]*Worker
	// halves holds the disaggregated requests that wait for their other half.
	halves summary.Halves[*Request]
	roles  map[string]string
	// stages is reused from step to step.
	stages []workerSpan
}

type workerKey struct {
	worker    Process
	scheduler *Scheduler
}

// NewCollector returns an empty Collector.
func NewCollector() *Collector {
	return &Collector{schedulers: map[Process]*Scheduler{}, workers: map[workerKey]*Worker{}, roles: map[string]string{}}
}

// Tree is a request, step or dispatch span with its descendants.
type Tree struct {
	Resource    pcommon.Map
	Root        ptrace.Span
	Descendants []ptrace.Span
}

// Trees calls visit for each tree among the derived spans. It relies on the
// processor's order: a root, then all that lies under it. The Descendants are
// valid during the call only.
func Trees(traces ptrace.Traces, visit func(Tree)) {
	var tree Tree
	open := false
	for resource, span := range semconv.Derived(traces) {
		switch span.Name() {
		case semconv.Request, semconv.Step, semconv.Dispatch:
			if open {
				visit(tree)
			}
			tree = Tree{Resource: resource, Root: span, Descendants: tree.Descendants[:0]}
			open = true
		case semconv.RequestLink:
		default:
			tree.Descendants = append(tree.Descendants, span)
		}
	}
	if open {
		visit(tree)
	}
}

// ProcessOf returns the process that a span of the tree ran in.
func (t Tree) ProcessOf(span ptrace.Span) Process {
	pid, ok := semconv.Number(span.Attributes(), semconv.ProcessID)
	if !ok {
		pid, _ = semconv.Number(t.Root.Attributes(), semconv.ProcessID)
	}
	host := cmp.Or(semconv.Text(span.Attributes(), semconv.HostName), semconv.Text(t.Resource, semconv.HostName))
	return Process{Host: host, PID: int64(pid)}
}

// Add takes in the derived spans among traces.
func (c *Collector) Add(traces ptrace.Traces) {
	Trees(traces, func(tree Tree) {
		switch tree.Root.Name() {
		case semconv.Request:
			c.addRequest(tree)
		case semconv.Step:
			c.addStep(tree)
		default:
			return
		}
		whole := intervalOf(tree.Root)
		if c.run.Start == 0 || whole.Start < c.run.Start {
			c.run.Start = whole.Start
		}
		c.run.End = max(c.run.End, whole.End)
		if engine := semconv.Text(tree.Resource, semconv.Engine); engine != "" && !slices.Contains(c.run.Engines, engine) {
			c.run.Engines = append(c.run.Engines, engine)
		}
	})
}

// Finish returns the Run. The Collector must not be used again.
func (c *Collector) Finish() *Run {
	run := &c.run
	for _, half := range c.halves.Lone() {
		half.keepOwnWork()
		run.Requests = append(run.Requests, half)
	}
	slices.SortStableFunc(run.Requests, func(a, b *Request) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.ID, b.ID))
	})
	slices.SortStableFunc(run.Steps, func(a, b *Step) int { return cmp.Compare(a.Execute.Start, b.Execute.Start) })
	for _, step := range run.Steps {
		step.Scheduler.Steps = append(step.Scheduler.Steps, step)
	}
	for _, scheduler := range run.Schedulers {
		scheduler.Role = c.roles[scheduler.Host]
	}
	for _, worker := range run.Workers {
		slices.SortFunc(worker.Forwards, func(a, b Forward) int { return cmp.Compare(a.Start, b.Start) })
	}
	return run
}

func intervalOf(span ptrace.Span) Interval {
	return Interval{Name: span.Name(), Start: int64(span.StartTimestamp()), End: int64(span.EndTimestamp())}
}

func number(attrs pcommon.Map, key string) Value {
	if value, ok := semconv.Number(attrs, key); ok {
		return Value(value)
	}
	return Unknown
}

func duration(attrs pcommon.Map, key string) Value { return 1000 * number(attrs, key) }
