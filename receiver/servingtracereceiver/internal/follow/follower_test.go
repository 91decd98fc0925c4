package follow

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/event"
)

func TestFinishedFilesAreSentOnceAndNeverBehindAWatermark(t *testing.T) {
	r := newRig(t, Finished)
	r.settings.BatchRows = 20
	random := rand.New(rand.NewPCG(1, 2))
	var all []float64
	for pid := range int64(3) {
		var ends []float64
		for i := range 200 {
			ends = append(ends, float64(100*i+random.IntN(900))) // Out of order, by less than the lateness.
		}
		r.write(fmt.Sprint(pid), pid+1, pid, ends...)
		all = append(all, ends...)
	}
	r.start()
	r.send()

	assert.ElementsMatch(t, all, r.sent())
	require.Greater(t, len(r.batches), 10)
	var watermark int64
	for i, batch := range r.batches {
		require.EqualValues(t, i+1, batch.Sequence)
		for _, e := range batch.Events {
			require.Greater(t, e.End, watermark)
		}
		watermark = batch.Watermark
	}
	assert.EqualValues(t, event.EndOfTime, watermark)
}

func TestLiveRowsWaitOutTheLatenessAndSilenceEndsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, Live)
		f := r.write("a", 1, 0, 0)
		r.start()
		r.run(time.Hour)
		f.append(t, 3600e3)
		r.run(750 * time.Millisecond)
		assert.Equal(t, []float64{0}, r.sent())
		r.run(time.Second)
		assert.Equal(t, []float64{0, 3600e3}, r.sent())
		assert.EqualValues(t, len(r.batches), r.batches[len(r.batches)-1].Sequence, "one sender throughout")
	})
}

func TestChildrenWaitForTheirParentsFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, Live)
		r.write("child", 2, 1, 10)
		r.write("sibling", 3, 1, 20)
		r.write("stranger", 9, 8, 30)
		r.start()
		r.run(500 * time.Millisecond)
		r.write("parent", 1, 7, 40)
		r.run(5 * time.Second)
		events := map[string]int{}
		for _, batch := range r.batches {
			events[batch.Sender] += len(batch.Events)
		}
		require.Len(t, events, 2)
		for _, count := range events {
			assert.Contains(t, []int{1, 3}, count)
		}
	})
}

func TestACopyOfAFileIsReportedAndNotRead(t *testing.T) {
	r := newRig(t, Finished)
	r.write("a", 1, 0, 10, 20)
	r.write("b", 1, 0, 10, 20)
	r.start()
	r.send()
	assert.Equal(t, []float64{10, 20}, r.sent())
	assert.Equal(t, []string{"b"}, r.skipped)
}

func TestABatchOnItsWayAtACrashIsSentAgainUnchanged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, Live)
		f := r.write("a", 1, 0, 10, 20)
		r.refusal = errors.New("down")
		r.start()
		r.run(5 * time.Second)
		require.Len(t, r.refused.Events, 2)

		f.append(t, 30)
		r.refusal, r.batches = nil, nil
		r.start()
		r.run(5 * time.Second)
		assert.Equal(t, r.refused, r.batches[0])
		assert.Equal(t, []float64{10, 20, 30}, r.sent())
	})
}

func TestIdleFilesCostNoWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, Live)
		busy := r.write("0-busy", 1, 0, 0)
		for pid := range int64(1000) {
			r.write(fmt.Sprint("idle-", pid), pid+2, 1, 0)
		}
		r.start()
		r.run(3 * time.Second)
		r.start()

		before := maps.Clone(r.host.Data)
		busy.append(t, 3000)
		r.run(2 * time.Second)
		require.Contains(t, r.sent(), 3000.0)
		var written []string
		for key, value := range r.host.Data {
			// Even an equal value is another slice once it was written again.
			if old := before[key]; old == nil || &old[0] != &value[0] {
				written = append(written, key[strings.LastIndex(key, `"/`)+2:])
			}
		}
		assert.ElementsMatch(t, []string{instancePart, filePart(1)}, written)
	})
}

func TestADeletedFileLeavesTheStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, Live)
		r.write("a", 1, 0, 10)
		deleted := r.write("b", 2, 1, 20)
		r.start()
		r.run(5 * time.Second)
		keys := len(r.host.Data)
		require.NoError(t, os.Remove(deleted.path))
		r.run(missingGrace + time.Minute)
		assert.Len(t, r.host.Data, keys-1)
		assert.Empty(t, r.skipped, "all of it had been sent")
	})
}
