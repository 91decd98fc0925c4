package predict

import (
	"maps"
	"math"
	"slices"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// A host was away if its requests came in less than leastPresence of the time,
// and the odds that random routing puts them so close together are below mostChance.
const (
	leastPresence = 0.75
	mostChance    = 1e-4
)

// partTimeHost returns a host of a role that would wrongly pass for a replica throughout, or "".
// The requests are in order of their arrival.
func partTimeHost(requests []*records.Request, role string) string {
	type taken struct{ first, last, count int }
	byHost := map[string]taken{}
	for i, r := range requests {
		host := r.Host
		if role == semconv.Prefill {
			host = r.PrefillHost
		}
		if host == "" || (r.Role != "" && r.Role != role) {
			continue
		}
		own, seen := byHost[host]
		if !seen {
			own.first = i
		}
		byHost[host] = taken{own.first, i, own.count + 1}
	}
	for _, host := range slices.Sorted(maps.Keys(byHost)) {
		own := byHost[host]
		presence := float64(requests[own.last].Start-requests[own.first].Start) / float64(requests[len(requests)-1].Start-requests[0].Start)
		among := float64(own.last-own.first+1) / float64(len(requests))
		chance := float64(own.count) * math.Pow(among, float64(own.count-1))
		if presence < leastPresence && chance < mostChance {
			return host
		}
	}
	return ""
}
