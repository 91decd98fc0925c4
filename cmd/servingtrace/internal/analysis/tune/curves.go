package tune

import (
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
)

// curvePoints is how many loads a curve has, and curveReach how far it goes beyond the best capacity.
const (
	curvePoints = 24
	curveReach  = 1.3
)

// Point is how one candidate serves one load.
type Point struct {
	Load records.Value `json:"load"`
	Judged
}

// Curve returns how a candidate serves loads from a little to more than the best one can take.
func (s *Search) Curve(c Candidate, result Result) []Point {
	var points []Point
	for i := range curvePoints {
		load := s.bench.whole(curveReach * float64(result.Best.Load) * float64(i+1) / curvePoints)
		if len(points) > 0 && records.Value(load) == points[len(points)-1].Load {
			continue
		}
		if r, err := s.bench.try(c.Ratio.with(c.Changes), load); err == nil {
			points = append(points, Point{records.Value(load), r.judged()})
		}
	}
	return points
}
