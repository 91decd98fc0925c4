package tune

import (
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/predict"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/simulate"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/slo"
)

// MetShare returns the share of requests whose outcomes meet all limits. Those that were cut do not count.
func MetShare(limits slo.Objectives, requests []simulate.Request, outcomes []simulate.Outcome) records.Value {
	var judged, met records.Value
	for i := range requests {
		if request := &requests[i]; !request.Cut {
			judged++
			if meetsSLO(limits, request, outcomes[i]) {
				met++
			}
		}
	}
	return met / judged
}

func meetsSLO(limits slo.Objectives, request *simulate.Request, outcome simulate.Outcome) bool {
	breaks := func(name string, seconds records.Value) bool {
		limit, set := limits[name]
		return set && 1000*seconds > limit
	}
	ttft, tpot, e2e := predict.Latencies(request, outcome)
	return !breaks(slo.FirstToken, ttft) && !breaks(slo.EachToken, tpot) && !breaks(slo.EndToEnd, e2e)
}
