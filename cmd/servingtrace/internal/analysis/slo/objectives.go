// Package slo judges requests against limits on their latency, and says why they missed them.
package slo

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// The names of the objectives.
const (
	FirstToken = "ttft"
	EachToken  = "tpot"
	EndToEnd   = "e2e"
)

var (
	names   = []string{FirstToken, EachToken, EndToEnd}
	figures = map[string]measure.ID{
		FirstToken: measure.TimeToFirstToken, EachToken: measure.TimePerOutputToken, EndToEnd: measure.EndToEnd,
	}
)

// Objectives holds a limit in milliseconds under each name that was given. It is a flag.
type Objectives map[string]records.Value

// Type implements pflag.Value.
func (*Objectives) Type() string { return "limits" }

func (o *Objectives) String() string {
	var parts []string
	for _, name := range names {
		if limit, set := (*o)[name]; set {
			parts = append(parts, fmt.Sprint(name, "=", time.Duration(limit*1e6)))
		}
	}
	return strings.Join(parts, ",")
}

// Set adds limits, given as ttft=500ms,tpot=20ms.
func (o *Objectives) Set(text string) error {
	if *o == nil {
		*o = Objectives{}
	}
	for part := range strings.SplitSeq(text, ",") {
		name, limitText, _ := strings.Cut(strings.TrimSpace(part), "=")
		limit, err := time.ParseDuration(limitText)
		switch _, repeated := (*o)[name]; {
		case !slices.Contains(names, name):
			return fmt.Errorf("%q is none of %s; expected limits such as ttft=500ms,tpot=20ms", name, strings.Join(names, ", "))
		case err != nil || limit <= 0:
			return fmt.Errorf("%s needs a positive duration with its unit, such as %[1]s=500ms", name)
		case repeated:
			return fmt.Errorf("%s is given twice", name)
		}
		(*o)[name] = records.Milliseconds(int64(limit))
	}
	return nil
}

// Verdict is what became of one request.
type Verdict struct {
	// Judged is false if it broke no limit that can be seen, but the files lack one of the figures.
	Judged bool
	// Missed is the first objective that it missed, in the order ttft, tpot, e2e, or else Answer if it was aborted.
	Missed string
	Cause  string
}

// Answer is what a request misses that is aborted within the limits.
const Answer = "answer"

// Met reports whether it is known to have met every objective.
func (v Verdict) Met() bool { return v.Judged && v.Missed == "" }

// Judge holds a request against the limits.
func (o Objectives) Judge(r *records.Request) Verdict {
	known := r.Outcome != semconv.Unfinished
	for _, name := range names {
		limit, set := o[name]
		if !set {
			continue
		}
		figure := r.Get(figures[name])
		if figure.Or(atLeast(r, name)) > limit {
			return Verdict{Judged: true, Missed: name, Cause: causeOf(r, name, limit)}
		}
		hasNoSecondToken := name == EachToken && r.OutputTokens() <= 1
		known = known && (figure.Known() || hasNoSecondToken)
	}
	if r.Outcome == semconv.Aborted {
		return Verdict{Judged: true, Missed: Answer, Cause: semconv.Aborted}
	}
	return Verdict{Judged: known}
}

// atLeast returns a bound on a figure that a request lacks, as one does that gave up in the queue.
func atLeast(r *records.Request, name string) records.Value {
	switch {
	case name == EndToEnd, name == FirstToken && r.Hang != nil && r.OutputTokens().Or(0) == 0:
		return r.Duration()
	case name == FirstToken && r.Role != semconv.Decode:
		return r.TimeIn(semconv.Ingress).Or(0) + r.TimeIn(semconv.Queue).Or(0)
	}
	return records.Unknown
}
