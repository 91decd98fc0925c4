package tables

import (
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/experts"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/operators"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

type expertRow struct {
	*experts.Expert
	instance    string
	layerTokens value
}

// Experts writes experts.csv.
func Experts(out io.Writer, rec *records.Recording) error {
	columns := []column[expertRow]{
		number("layer", func(e expertRow) value { return value(e.Layer) }),
		number("expert", func(e expertRow) value { return value(e.Number) }),
		number("tokens", func(e expertRow) value { return value(e.Tokens) }),
		number("prefill_tokens", func(e expertRow) value { return value(e.ByPhase[semconv.Prefill]) }),
		number("decode_tokens", func(e expertRow) value { return value(e.ByPhase[semconv.Decode]) }),
		number("share_of_layer", func(e expertRow) value { return value(e.Tokens) / e.layerTokens }),
		word("ranks", expertRow.ranks),
		text("instance", func(e expertRow) string { return e.instance }),
	}
	var rows []expertRow
	for _, model := range rec.Experts {
		for _, layer := range model.ByLayer() {
			sum := records.Sum(layer, func(e *experts.Expert) value { return value(e.Tokens) })
			for _, e := range layer {
				rows = append(rows, expertRow{Expert: e, instance: model.Name, layerTokens: sum})
			}
		}
	}
	return write(out, columns, slices.Values(rows))
}

func (e expertRow) ranks() string {
	var numbers []string
	for _, r := range e.ByRank {
		numbers = append(numbers, strconv.Itoa(r.Number))
	}
	return strings.Join(numbers, " ")
}

// HasExpertOperators reports whether ExpertBalance has anything to write.
func HasExpertOperators(rec *records.Recording) bool {
	return slices.ContainsFunc(rec.Operators, func(r *operators.Rank) bool { return len(r.LayerTimes()) > 0 })
}

// ExpertBalance writes ep_balance.csv: a column for each rank, and a row of nanoseconds for each layer.
func ExpertBalance(out io.Writer, rec *records.Recording) error {
	var columns []column[int]
	var layers []int
	for _, r := range rec.Operators {
		times := r.LayerTimes()
		for len(layers) < len(times) {
			layers = append(layers, len(layers))
		}
		columns = append(columns, number(escapeCell(datasetName(rec, r)), func(layer int) value {
			if layer >= len(times) {
				return records.Unknown
			}
			return value(times[layer])
		}))
	}
	return write(out, columns, slices.Values(layers))
}

// datasetName is the pid, as in msServiceProfiler's tables, after the host if there are several.
func datasetName(rec *records.Recording, r *operators.Rank) string {
	pid := strconv.FormatInt(r.PID, 10)
	if slices.ContainsFunc(rec.Operators, func(other *operators.Rank) bool { return other.Host != r.Host }) {
		return r.Host + "-" + pid
	}
	return pid
}

// HasExchanges reports whether Exchanges has anything to write.
func HasExchanges(rec *records.Recording) bool {
	return slices.ContainsFunc(rec.Operators, func(r *operators.Rank) bool { return exchangeTime(0)(r).Known() })
}

// Exchanges writes moe_analysis.csv: the nanoseconds of a call that dispatches or combines tokens.
func Exchanges(out io.Writer, rec *records.Recording) error {
	return write(out, []column[*operators.Rank]{
		text("Dataset", func(r *operators.Rank) string { return datasetName(rec, r) }),
		number("Mean", exchangeTime(0)),
		number("CI_Lower", exchangeTime(-1)),
		number("CI_Upper", exchangeTime(1)),
	}, slices.Values(rec.Operators))
}

// exchangeTime gives the mean, plus some margins of its interval.
func exchangeTime(margins float64) func(*operators.Rank) value {
	return func(r *operators.Rank) value {
		seconds, margin := r.Exchange()
		if margins != 0 {
			seconds += margins * margin
		}
		return value(1e9 * seconds)
	}
}
