package records

import (
	"cmp"
	"fmt"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/servingtrace/servingtrace/internal/semconv"
)

// Tree is a request, step or dispatch span with its descendants.
type Tree struct {
	*Resource
	Root        ptrace.Span
	Descendants []ptrace.Span
}

// Resource is what the resource of some spans says.
type Resource struct {
	Host, Engine                  string
	EngineVersion, EngineSettings string
}

func readResource(attrs pcommon.Map) *Resource {
	return &Resource{
		Host:           semconv.Text(attrs, semconv.HostName),
		Engine:         semconv.Text(attrs, semconv.Engine),
		EngineVersion:  semconv.Text(attrs, semconv.EngineVersion),
		EngineSettings: semconv.Text(attrs, semconv.EngineSettings),
	}
}

// Trees calls visit for each tree among the derived spans. It relies on the
// processor's order: a root, then all that lies under it. The Descendants are
// valid during the call only.
func Trees(traces ptrace.Traces, visit func(Tree)) {
	var tree Tree
	var lastResource pcommon.Map
	open := false
	for resource, span := range semconv.Derived(traces) {
		switch span.Name() {
		case semconv.Request, semconv.Step, semconv.Dispatch:
			if open {
				visit(tree)
			}
			if resource != lastResource {
				tree.Resource, lastResource = readResource(resource), resource
			}
			tree.Root, tree.Descendants = span, tree.Descendants[:0]
			open = true
		case semconv.RequestLink, semconv.ExpertLoad, semconv.ExpertPlacement, semconv.RankWork:
		default:
			tree.Descendants = append(tree.Descendants, span)
		}
	}
	if open {
		visit(tree)
	}
}

// Process names a process of the engine.
type Process struct {
	Host string
	// PID is zero if it was not recorded.
	PID int64
}

func (p Process) String() string {
	switch {
	case p.PID == 0:
		return p.Host
	case p.Host == semconv.UnknownHost:
		return fmt.Sprint("pid ", p.PID)
	}
	return fmt.Sprintf("%s pid %d", p.Host, p.PID)
}

// ProcessOf returns the process that a span of the tree ran in.
func (t Tree) ProcessOf(span ptrace.Span) Process {
	pid, ok := semconv.Number(span.Attributes(), semconv.ProcessID)
	if !ok {
		pid, _ = semconv.Number(t.Root.Attributes(), semconv.ProcessID)
	}
	host := cmp.Or(semconv.Text(span.Attributes(), semconv.HostName), t.Host)
	return Process{Host: host, PID: int64(pid)}
}

func (t Tree) scheduler() SchedulerID {
	return SchedulerID{
		Process: t.ProcessOf(t.Root),
		Engine:  t.Engine,
		Rank:    semconv.Text(t.Root.Attributes(), semconv.DataParallelRank),
	}
}

// Interval is a span's name and times.
type Interval struct {
	Name       string
	Start, End int64
}

// Period is an Interval without a name.
type Period struct{ Start, End int64 }

func periodOf(span ptrace.Span) Period {
	return Period{int64(span.StartTimestamp()), int64(span.EndTimestamp())}
}

// Named returns it as an Interval.
func (p Period) Named(name string) Interval { return Interval{name, p.Start, p.End} }

// Duration is unknown for the zero Period.
func (p Period) Duration() Value { return p.Named("").Duration() }

func intervalOf(span ptrace.Span) Interval {
	return Interval{Name: span.Name(), Start: int64(span.StartTimestamp()), End: int64(span.EndTimestamp())}
}

// Duration is unknown for the zero Interval.
func (i Interval) Duration() Value {
	if i.End == 0 {
		return Unknown
	}
	return Milliseconds(i.End - i.Start)
}

// Overlap returns how many nanoseconds between two times lie in it.
func (i Interval) Overlap(from, to int64) int64 { return max(min(to, i.End)-max(from, i.Start), 0) }

// Extend widens the interval so that it holds another. The zero Interval holds nothing.
func (i *Interval) Extend(start, end int64) {
	if i.Start == 0 || start < i.Start {
		i.Start = start
	}
	i.End = max(i.End, end)
}
