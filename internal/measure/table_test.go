package measure

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/servingtrace/servingtrace/internal/semconv"
)

func TestRowsHaveDistinctNamesAndAttributes(t *testing.T) {
	for _, of := range []Subject{OfStep, OfRequest} {
		names, attributes := map[string]bool{}, map[string]bool{}
		for _, row := range All(of) {
			assert.Regexp(t, `^[a-z][a-z0-9_]*$`, row.Name)
			assert.Same(t, row, row.ID.Row())
			names[row.Name] = true
			attributes[row.Attribute] = true
		}
		assert.Len(t, names, len(All(of)))
		assert.Len(t, attributes, len(All(of)))
	}
}

func TestAnIDCannotBeDefinedTwice(t *testing.T) {
	assert.Panics(t, func() { define(Measurement{ID: Waiting}) })
}

func TestAbsorbTakesOnlyWhatASourceMaySayOfTheSubject(t *testing.T) {
	const ofALaterVersion = ID(255)
	values := Values{{Waiting, 1}}
	values.Absorb(OfStep, Values{{Waiting, 2}, {Running, 3}, {BatchTokens, 4}, {InputTokens, 5}, {ofALaterVersion, 6}})
	assert.Equal(t, Values{{Waiting, 2}, {Running, 3}}, values)
}

func TestWaysToCombine(t *testing.T) {
	for combine, want := range map[Combine]float64{Last: 2, Sum: 7, Max: 5} {
		assert.Equal(t, want, combine.Apply(5, 2))
	}
}

func TestOnlyKnownValuesWithAnAttributeReachTheSpan(t *testing.T) {
	var values Values
	values.SetCount(Waiting, 0)
	values.SetCount(Running, -1)
	values.SetCount(MinOutputTokens, 3)
	values.SetNanoseconds(HostTime, 5e8)
	attrs := pcommon.NewMap()
	values.Put(attrs)
	assert.Equal(t, map[string]any{semconv.StepWaiting: int64(0), semconv.StepHostTime: 0.5}, attrs.AsRaw())
}
