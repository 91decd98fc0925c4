package records

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestStatisticsAreOfKnownValuesAndPercentilesWereMeasured(t *testing.T) {
	sample := Gather([]Value{40, Unknown, 10, 30, 20}, func(v Value) Value { return v })
	assert.Equal(t, Statistics{Count: 4, Mean: 25, Min: 10, P50: 20, P90: 40, P99: 40, Max: 40}, sample.Statistics())
	assert.Equal(t, Sample{40, 10, 30, 20}, sample, "the order is kept")
}

func TestAnUnknownValueIsNeverShownAsANumber(t *testing.T) {
	data, err := json.Marshal(Sample{}.Statistics())
	require.NoError(t, err)
	assert.JSONEq(t, `{"count":0,"mean":null,"min":null,"p50":null,"p90":null,"p99":null,"max":null}`, string(data))
	assert.Empty(t, Unknown.String())
	assert.Equal(t, []string{NoValue, NoValue, NoValue}, []string{Unknown.Short(), Unknown.Duration(), Unknown.Percent()})
}

func TestValuesForPeople(t *testing.T) {
	for v, want := range map[Value]string{0.12345: "0.123 ms", 12.345: "12.3 ms", 999: "999 ms", 1234: "1.23 s"} {
		assert.Equal(t, want, v.Duration())
	}
	assert.Equal(t, "under 1%", Value(0.004).Percent())
}

func TestPercentilesAreThoseOfTheSortedValues(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		var sample Sample
		distinct := 1 + random.IntN(200)
		for range 1 + random.IntN(200) {
			sample.Add(Value(random.IntN(distinct)))
		}
		before, sorted := slices.Clone(sample), slices.Sorted(slices.Values(sample))
		percent := float64(random.IntN(101))
		at := func(percent float64) Value { return sorted[placeOf(percent, len(sorted))] }
		assert.Equal(t, at(percent), sample.Percentile(percent))
		statistics := sample.Statistics()
		assert.Equal(t, []Value{sorted[0], at(50), at(90), at(99)},
			[]Value{statistics.Min, statistics.P50, statistics.P90, statistics.P99})
		assert.Equal(t, before, sample)
	}
}

func TestAValueIsWrittenAsTheShortestFloatOfSixDecimals(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		number := random.NormFloat64() * math.Pow10(random.IntN(20)-7)
		rounded := math.Round(number*1e6)/1e6 + 0 // The sum turns -0 into 0.
		assert.Equal(t, strconv.FormatFloat(rounded, 'f', -1, 64), Value(number).String())
	}
}
