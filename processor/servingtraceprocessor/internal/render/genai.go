package render

import (
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/servingtrace/servingtrace/internal/engine"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

// putConventions repeats what a request's attributes say under the GenAI conventions' names.
func (o *Output) putConventions(attrs pcommon.Map, host string) {
	putText(attrs, semconv.ProviderName, o.providers[host])
	putText(attrs, semconv.OperationName, engine.Operation(semconv.Text(attrs, semconv.ResponseID)))
	// The conventions leave out a count of one.
	if choices, ok := attrs.Get(semconv.RequestChoices); ok && choices.Int() > 1 {
		attrs.PutInt(semconv.ChoiceCount, choices.Int())
	}
	if reason := semconv.Text(attrs, semconv.FinishReason); reason != "" {
		attrs.PutEmptySlice(semconv.FinishReasons).AppendEmpty().SetStr(reason)
	}
}
