package records

import (
	"maps"
	"slices"
	"strings"

	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// Metric is a number that outputs show for each request or each step: a measurement, or a stage's time.
type Metric[T any] struct {
	// Key names it in CSV and JSON, and Label for people.
	Key, Label string
	// Unit is measure.Seconds for a duration, which Of gives in milliseconds.
	Unit measure.Unit
	Of   func(T) Value
	// Headline is whether a recording is judged by it. The others only explain.
	Headline bool
}

// Measured is a *Request or a *Step.
type Measured interface{ Get(measure.ID) Value }

var (
	headlines = []measure.ID{measure.TimeToFirstToken, measure.TimePerOutputToken, measure.EndToEnd}

	// LatencyIDs lists the durations that every report gives for requests.
	LatencyIDs = slices.Concat(headlines, []measure.ID{measure.TimeInQueue, measure.TimeInPrefill, measure.TimeInDecode})
	// DeviceIDs lists what a torch trace adds to a step.
	DeviceIDs = append([]measure.ID{measure.HostTime, measure.DeviceTime, measure.DeviceBusyTime}, operatorIDs...)

	// Latencies holds the metrics of LatencyIDs.
	Latencies = Metrics[*Request](LatencyIDs...)
	// DeviceMetrics holds the metrics of DeviceIDs.
	DeviceMetrics = Metrics[*Step](DeviceIDs...)

	// ExecuteMetric is the length of execute_model.
	ExecuteMetric = DurationMetric(semconv.ExecuteModel, (*Step).Duration)

	operatorIDs = slices.Sorted(maps.Values(measure.OperatorTime))
)

// Label returns what people see as a measurement's name.
func Label(id measure.ID) string {
	row := id.Row()
	if kind, isOperator := strings.CutPrefix(row.Attribute, semconv.OperatorTimePrefix); isOperator {
		return OperatorLabel(kind)
	}
	return strings.ReplaceAll(row.Name, "_", " ")
}

// MetricOf returns the metric of a measurement.
func MetricOf[T Measured](id measure.ID) Metric[T] {
	row := id.Row()
	return Metric[T]{
		Key: row.Name, Label: Label(id), Unit: row.Unit, Headline: slices.Contains(headlines, id),
		Of: func(record T) Value { return record.Get(id) },
	}
}

// Metrics returns the metrics of several measurements.
func Metrics[T Measured](ids ...measure.ID) (metrics []Metric[T]) {
	for _, id := range ids {
		metrics = append(metrics, MetricOf[T](id))
	}
	return metrics
}

// OtherIDs returns a subject's measurements but for those listed. An output names the ones that have
// a fixed place in it and appends these, so that a new row of the table reaches it with no edit.
func OtherIDs(of measure.Subject, listed ...measure.ID) (ids []measure.ID) {
	for _, row := range measure.All(of) {
		if !slices.Contains(listed, row.ID) {
			ids = append(ids, row.ID)
		}
	}
	return ids
}

// GatherMeasurement returns the known values of one measurement, in the order of the records.
func GatherMeasurement[T Measured](records []T, id measure.ID) Sample {
	return Gather(records, func(record T) Value { return record.Get(id) })
}

// OperatorLabel names the time in one of semconv.OperatorKinds.
func OperatorLabel(kind string) string { return kind + " operators" }

// DurationMetric returns the metric of a span's length.
func DurationMetric[T any](name string, of func(T) Value) Metric[T] {
	return Metric[T]{Key: name, Label: name, Unit: measure.Seconds, Of: of}
}
