package predict

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/simulate"
)

func duration(seconds float64) string { return records.Value(1000 * seconds).Duration() }

// SignedPercent returns a share as a change, such as +1.5%.
func SignedPercent(share records.Value) string {
	if !share.Known() {
		return records.NoValue
	}
	return fmt.Sprintf("%+.1f%%", 100*share)
}

// String returns the figure with its unit.
func (f Figure) String() string {
	if f.IsLatency {
		return duration(float64(*f.Value))
	}
	return f.Value.Short()
}

// Describe says in a few words what a load is.
func Describe(load simulate.Load) string {
	requests := load.Requests
	if load.Users > 0 {
		return fmt.Sprintf("%d requests, a closed loop of %d users who pause for %s", len(requests), load.Users, duration(load.Think))
	}
	return fmt.Sprintf("%d requests over %s, an open loop", len(requests), duration(requests[len(requests)-1].Arrival))
}

// Description returns lines that say what the load and the server were.
func (m *Model) Description() []string {
	lines := []string{"Load: " + Describe(m.Load)}
	for _, pool := range m.Pools {
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("Server: %d × %s %s", pool.Replicas, m.Engine.Name, pool.Role)))
		for _, source := range []Source{Given, Stated, Inferred, Assumed} {
			var pairs []string
			for _, setting := range m.Engine.Scheduling.Settings {
				if pool.Sources[setting.Knob] == source {
					pairs = append(pairs, fmt.Sprint(setting.Name, "=", setting.Typed(pool.Settings[setting.Knob])))
				}
			}
			if len(pairs) > 0 {
				lines = append(lines, fmt.Sprintf("  %s: %s", source, strings.Join(pairs, " ")))
			}
		}
	}
	return lines
}

// Table returns the recorded figures, the replay's with its error and, unless it is nil, a prediction's.
func (m *Model) Table(p *Prediction) string {
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 3, ' ', 0)
	header, shown := "\trecorded\treplayed\terror\trange", &m.Replayed
	if p != nil {
		header, shown = "\trecorded\treplayed\terror\tpredicted\tchange\trange", &p.Estimate
		if p.BestCase {
			header = strings.Replace(header, "predicted", "at best", 1)
		}
	}
	_, _ = fmt.Fprintln(table, header)
	replayed, predicted, low, high := m.Replayed.List(), shown.List(), shown.Low.List(), shown.High.List()
	for i, recorded := range m.Recorded.List() {
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\t", recorded.Name, recorded, replayed[i], SignedPercent(*replayed[i].Value / *recorded.Value - 1))
		if p != nil {
			_, _ = fmt.Fprintf(table, "%s\t%s\t", predicted[i], SignedPercent(*predicted[i].Value / *replayed[i].Value - 1))
		}
		_, _ = fmt.Fprintf(table, "%s to %s\n", low[i], high[i])
	}
	_ = table.Flush() // A strings.Builder takes everything.
	return out.String()
}

// Basis is what every answer rests on, as JSON shows it.
type Basis struct {
	Engine   string `json:"engine"`
	Requests int    `json:"requests"`
	// Users is 0 for an open loop.
	Users       int         `json:"users"`
	Pools       []PoolBasis `json:"pools"`
	Assumptions []string    `json:"assumptions"`
	Recorded    Figures     `json:"recorded"`
	Replayed    Estimate    `json:"replayed"`
	// Error is Replayed over Recorded, less 1.
	Error Figures `json:"replay_error"`
}

// PoolBasis is a Pool as JSON shows it.
type PoolBasis struct {
	Role     string            `json:"role,omitempty"`
	Replicas int               `json:"replicas"`
	Settings map[string]any    `json:"settings"`
	Sources  map[string]Source `json:"sources"`
}

// Basis returns what every answer rests on.
func (m *Model) Basis() Basis {
	b := Basis{
		Engine: m.Engine.Name, Requests: len(m.Load.Requests), Users: m.Load.Users,
		Assumptions: append([]string{}, m.Assumptions...), Recorded: m.Recorded, Replayed: m.Replayed, Error: m.Replayed.Figures,
	}
	b.Error.combine(m.Recorded, func(replayed, recorded records.Value) records.Value { return replayed/recorded - 1 })
	for _, pool := range m.Pools {
		shown := PoolBasis{Role: pool.Role, Replicas: pool.Replicas, Settings: map[string]any{}, Sources: map[string]Source{}}
		for _, setting := range m.Engine.Scheduling.Settings {
			shown.Settings[setting.Name] = setting.Typed(pool.Settings[setting.Knob])
			shown.Sources[setting.Name] = pool.Sources[setting.Knob]
		}
		b.Pools = append(b.Pools, shown)
	}
	return b
}

// Errors returns a sentence on how well the recorded settings are reproduced.
func (m *Model) Errors() string {
	miss := m.Basis().Error
	return fmt.Sprintf("A replay of the recorded settings is off by %s on mean time to first token, %s on median time "+
		"per output token and %s on tokens a second.",
		SignedPercent(miss.TTFT.Mean), SignedPercent(miss.TPOT.P50), SignedPercent(miss.TokenRate))
}
