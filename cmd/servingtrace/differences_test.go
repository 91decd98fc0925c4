package main

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/findings"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/internal/testkit"
)

// A time is right within timeSlack, which allows for a row that stands in for a lost one, such as
// a reply for the workers' end. A sum over many steps is right within sumSlack of the request's length.
const (
	timeSlack = 0.012
	sumSlack  = 0.05
)

// difference holds the figures of a damaged recording that are not those of the whole one, with an example of each.
type difference struct {
	wrong  map[string]string
	absent map[string]bool
}

func differences(whole, damaged delivered) difference {
	d := difference{wrong: map[string]string{}, absent: map[string]bool{}}
	for _, name := range []string{semconv.Request, semconv.Step} {
		d.compareSpans(name, whole.spans.Named(name), damaged.spans.Named(name))
	}
	// A finding must account for a share of the recorded time, so a small cause can pass where much of that is missing.
	sameTime := requestSeconds(damaged) >= (1-sumSlack)*requestSeconds(whole)
	for _, got := range damaged.findings {
		// Steps that are slow in their sampling are slow steps too.
		implies := func(f findings.Finding) bool {
			return f.Kind == got.Kind || (f.Kind == "slow_sampling" && got.Kind == "slow_steps")
		}
		if sameTime && !slices.ContainsFunc(whole.findings, implies) {
			d.wrong["finding "+got.Kind] = got.Evidence[0]
		}
	}
	for _, want := range whole.findings {
		if !slices.ContainsFunc(damaged.findings, func(f findings.Finding) bool { return f.Kind == want.Kind }) {
			d.absent["finding "+want.Kind] = true
		}
	}
	return d
}

func requestSeconds(d delivered) (sum float64) {
	for _, request := range d.spans.Named(semconv.Request) {
		sum += request.Seconds()
	}
	return sum
}

func (d difference) compareSpans(name string, whole, damaged testkit.Spans) {
	seen := map[*testkit.Span]bool{}
	for _, got := range damaged {
		want := counterpart(whole, got)
		switch {
		case (want == nil || seen[want]) && got.Attrs[semconv.Partial] == nil:
			d.wrong[name] = fmt.Sprint("there was no such span: ", got.Attrs)
		case want == nil || seen[want]:
			d.absent[name] = true // It is marked, and must be warned of.
		default:
			seen[want] = true
			d.compareFigures(want, got)
		}
	}
	if len(seen) < len(whole) {
		d.absent[name] = true
	}
}

// counterpart returns the span with the same host and id or process that is nearest in time.
func counterpart(spans testkit.Spans, of *testkit.Span) (found *testkit.Span) {
	apart := func(s *testkit.Span) float64 {
		a, b := s, of
		if s.Name == semconv.Step {
			a, b = s.Child(semconv.ExecuteModel), of.Child(semconv.ExecuteModel)
		}
		return math.Abs(float64(a.Start-b.Start)) + math.Abs(float64(a.End-b.End))
	}
	for _, s := range spans {
		key := semconv.RequestID
		if s.Name == semconv.Step {
			key = semconv.ProcessID
		}
		same := s.Resource[semconv.HostName] == of.Resource[semconv.HostName] && s.Attrs[key] == of.Attrs[key]
		if same && (found == nil || apart(s) < apart(found)) {
			found = s
		}
	}
	return found
}

var finalFigures = []string{semconv.Outcome, semconv.Bottleneck, semconv.OutputTokens, semconv.Steps, semconv.Preemptions}

func figuresOf(span *testkit.Span) map[string]any {
	figures := map[string]any{}
	for key, value := range span.Attrs {
		figures[key] = value
	}
	delete(figures, semconv.FinishReasons) // A list, which only repeats FinishReason.
	if figures[semconv.Outcome] == semconv.Unfinished {
		// That says that its end was not recorded, and that its sums are those until then.
		maps.DeleteFunc(figures, func(key string, _ any) bool {
			return slices.Contains(finalFigures, key) || strings.HasPrefix(key, semconv.BudgetPrefix)
		})
	}
	if execute := span.Child(semconv.ExecuteModel); execute != nil {
		figures[semconv.ExecuteModel] = execute.Seconds()
	}
	return figures
}

func (d difference) compareFigures(want, got *testkit.Span) {
	wanted, given := figuresOf(want), figuresOf(got)
	for key, value := range given {
		if !isRight(key, value, wanted[key], want, got) {
			d.wrong[key] = fmt.Sprint(value, " for ", wanted[key], " in ", got.Attrs[semconv.RequestID], " ", got.Attrs[semconv.Partial])
		}
	}
	for key, value := range wanted {
		negligible := strings.HasPrefix(key, semconv.BudgetPrefix) && isRight(key, value, nil, want, got)
		if given[key] == nil && !negligible {
			d.absent[key] = true
		}
	}
	if got.Attrs[semconv.Partial] != want.Attrs[semconv.Partial] {
		d.absent[semconv.Partial] = true
	}
}

func isRight(key string, value, wanted any, want, got *testkit.Span) bool {
	number, isTime := value.(float64)
	wantedNumber, _ := wanted.(float64)
	sumSlack := max(timeSlack, sumSlack*want.Seconds())
	switch {
	case value == wanted, key == semconv.Partial, key == semconv.BudgetPrefix+semconv.Unrecorded:
		return true // The last two are marks.
	case strings.HasPrefix(key, semconv.BudgetPrefix):
		// The parts add up, so what one lacks is too much in another, or unrecorded.
		return number <= wantedNumber+sumSlack
	case key == semconv.Bottleneck:
		// Of two parts that are about as large, either will do.
		part := func(name any) float64 { return want.Number(fmt.Sprint(semconv.BudgetPrefix, name)) }
		return part(value) >= part(wanted)-sumSlack
	case key == semconv.TimeToFirstToken && got.Attrs[semconv.FirstTokenDelay] == nil:
		// Without that part it is defined to end with the prefill.
		return math.Abs(number-wantedNumber+want.Number(semconv.FirstTokenDelay)) <= timeSlack
	case key == semconv.CostToOthers:
		return math.Abs(number-wantedNumber) <= max(sumSlack, 0.1*wantedNumber)
	case wanted == nil:
		return key != semconv.StepSlow && key != semconv.StepSuspectID // Otherwise nothing is known against it.
	case key == semconv.Outcome:
		return value == semconv.Stopped && wanted == semconv.Aborted // It stands for either.
	case key == semconv.OutputTokens && got.Attrs[semconv.MaxOutputTokens] != nil:
		return got.Number(key) <= max(want.Number(key), want.Number(semconv.MaxOutputTokens)) && want.Number(key) <= got.Number(semconv.MaxOutputTokens)
	case key == semconv.StepCacheUsage:
		return math.Abs(number-wantedNumber) < 0.01
	}
	return isTime && math.Abs(number-wantedNumber) <= timeSlack
}
