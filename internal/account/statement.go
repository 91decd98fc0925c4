package account

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Statement is the account of a whole input. It stands in summary.json: add keys freely, rename none.
type Statement struct {
	Totals []Total `json:"totals,omitempty"`
	Gaps   []Gap   `json:"not_understood,omitempty"`
}

// Total says what became of all input of one kind.
type Total struct {
	Kind          Kind    `json:"kind"`
	Used          float64 `json:"used"`
	Ignored       float64 `json:"ignored"`
	NotUnderstood float64 `json:"not_understood"`
}

// Gap is what one cause left not understood of one file.
type Gap struct {
	Path string `json:"path,omitempty"`
	Kind Kind   `json:"kind"`
	// Names holds the first few.
	Names   []string `json:"names,omitempty"`
	Amount  float64  `json:"amount"`
	Of      float64  `json:"of"`
	Share   float64  `json:"share"`
	Problem string   `json:"problem"`
	Advice  string   `json:"advice"`
}

// Merge adds another statement to s.
func (s *Statement) Merge(other Statement) {
	for _, total := range other.Totals {
		s.addTotal(total)
	}
	s.Gaps = append(s.Gaps, other.Gaps...)
}

func (s *Statement) addTotal(total Total) {
	i := slices.IndexFunc(s.Totals, func(t Total) bool { return t.Kind == total.Kind })
	if i < 0 {
		s.Totals = append(s.Totals, total)
		return
	}
	s.Totals[i].Used += total.Used
	s.Totals[i].Ignored += total.Ignored
	s.Totals[i].NotUnderstood += total.NotUnderstood
}

// Warnings returns one text for each gap.
func (s Statement) Warnings() (warnings []string) {
	for _, gap := range s.Gaps {
		warnings = append(warnings, gap.String())
	}
	return warnings
}

// Shares returns a text like "15% of rows, 40% of steps" for the kinds that have a gap, or "".
func (s Statement) Shares() string {
	var shares []string
	for _, total := range s.Totals {
		if slices.ContainsFunc(s.Gaps, func(gap Gap) bool { return gap.Kind == total.Kind }) {
			shares = append(shares, percent(total.NotUnderstood/total.sum())+" of "+total.Kind.Words())
		}
	}
	return strings.Join(shares, ", ")
}

func (t Total) sum() float64 { return t.Used + t.Ignored + t.NotUnderstood }

// String returns the warning.
func (g Gap) String() string {
	var text strings.Builder
	if g.Path != "" {
		text.WriteString(g.Path + ": ")
	}
	fmt.Fprintf(&text, "%s of %s", g.Kind.Format(g.Amount), g.Kind.Format(g.Of))
	if g.Kind.isTime() {
		text.WriteString(" of")
	}
	fmt.Fprintf(&text, " %s (%s) %s", g.Kind.Words(), percent(g.Share), g.Problem)
	separator := ": "
	for _, name := range g.Names {
		text.WriteString(separator + strconv.Quote(name))
		separator = ", "
	}
	return text.String() + ". " + g.Advice
}

func (k Kind) isTime() bool { return k == DeviceTime || k == RequestTime }

// Words returns the kind as it stands in a sentence.
func (k Kind) Words() string { return strings.ReplaceAll(string(k), "_", " ") }

// Format returns an amount of this kind as text.
func (k Kind) Format(amount float64) string {
	if k.isTime() {
		return time.Duration(amount * float64(time.Second)).Round(time.Microsecond).String()
	}
	return strconv.FormatFloat(amount, 'f', 0, 64)
}

func percent(share float64) string {
	if share < 0.01 {
		return "under 1%"
	}
	return fmt.Sprintf("%.0f%%", 100*share)
}
