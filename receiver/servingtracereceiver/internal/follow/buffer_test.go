package follow

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

func TestABufferGivesTheShortestPrefixWithEveryDueRecord(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var b buffer
	var held []source.Record
	for now := int64(0); now < 5000; now += 10 {
		for range random.IntN(8) {
			end := now + 1 + random.Int64N(100)
			r := source.Record{Cursor: source.Cursor{End: end}, Events: slices.Repeat([]event.Event{{End: end}}, random.IntN(3))}
			b.push(r, 0, moment{end: end}, 0)
			held = append(held, r)
		}
		b.reindex()

		wantCount, wantEvents := 0, []event.Event{}
		for i, r := range held {
			if r.End <= now {
				wantCount = i + 1
			}
		}
		for _, r := range held[:wantCount] {
			wantEvents = append(wantEvents, r.Events...)
		}
		count, size := b.upTo(func(end int64) bool { return end <= now })
		require.Equal(t, wantCount, count)
		require.Equal(t, len(wantEvents)*eventOverhead, size)
		require.Equal(t, wantEvents, append([]event.Event{}, b.eventsOf(count)...))
		if random.IntN(2) == 0 {
			b.drop(count)
			held = held[count:]
		}
	}
}
