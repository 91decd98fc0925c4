package follow

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/testkit"
)

// requireNoneLate requires that one sender sent every event ahead of its watermark.
func (r *rig) requireNoneLate() {
	var watermark int64
	for _, batch := range r.batches {
		require.Equal(r.t, r.batches[0].Sender, batch.Sender)
		for _, e := range batch.Events {
			require.Greater(r.t, e.End, watermark)
		}
		watermark = batch.Watermark
	}
}

// startLater starts a live follower a day after the rows' times.
func startLater(t *testing.T) *rig {
	time.Sleep(time.Until(time.Unix(0, testkit.Epoch).Add(24 * time.Hour)))
	r := newRig(t, Live)
	r.start()
	r.run(time.Second)
	return r
}

func TestACopyIsReadWhenItsLastFileHasCome(t *testing.T) {
	for _, pause := range []time.Duration{time.Second, 5 * time.Second, 20 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			r := startLater(t)
			for pid := range int64(4) {
				r.write(fmt.Sprint(pid), pid+1, pid, 10, 20)
				r.run(pause)
			}
			r.run(10 * time.Second)
			assert.Len(t, r.sent(), 8)
			r.requireNoneLate()
		})
	}
}

func TestACopyWaitsForTheFileThatRsyncIsWriting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := startLater(t)
		r.write("a", 1, 0, 10, 20)
		r.write("b", 2, 1, 10, 20)
		hidden := filepath.Join(r.dir, ".c.x7Yq2A")
		require.NoError(t, os.WriteFile(hidden, nil, 0o600))
		require.NoError(t, os.Chtimes(hidden, time.Now(), time.Now()))
		r.run(30 * time.Second)
		require.NoError(t, os.Remove(hidden))
		r.write("c", 3, 1, 10, 20)
		r.run(40 * time.Second)
		assert.Len(t, r.sent(), 6)
		r.requireNoneLate()
	})
}

func TestALiveEngineIsNotTakenForACopy(t *testing.T) {
	for _, first := range []float64{0, 86400e3} { // Its clock is a day behind, or right.
		synctest.Test(t, func(t *testing.T) {
			r := startLater(t)
			f := r.write("a", 1, 0, first+1000)
			for i := range 6 {
				r.run(250 * time.Millisecond)
				f.append(t, first+1250+250*float64(i))
			}
			assert.NotEmpty(t, r.sent())
		})
	}
}

func TestAnUnreadableFileIsAwaitedForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, Live)
		a, b := r.write("a", 1, 0, 0), r.write("b", 2, 1, 0)
		r.start()
		now := 0.0
		grow := func(seconds int) {
			for range seconds {
				r.run(time.Second)
				now += 1000
				a.append(t, now)
				b.append(t, now)
			}
		}
		grow(3)
		b.err = &fs.PathError{Err: fs.ErrPermission}
		grow(5)
		b.err = nil
		r.run(3 * time.Second)
		assert.Len(t, r.sent(), 18)
		r.requireNoneLate()

		now += 3000
		b.err = &fs.PathError{Err: fs.ErrPermission}
		grow(20)
		assert.Contains(t, r.sent(), now-3000, "the other file goes on")
	})
}

func TestAFolderTakenOutOfThePathsIsNotRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, Live)
		f := r.write("a", 1, 0, 10)
		r.start()
		r.run(5 * time.Second)
		f.append(t, 20)
		r.settings.Paths = []string{t.TempDir()}
		r.start()
		r.run(missingGrace + time.Minute)
		assert.Equal(t, []float64{10}, r.sent())
		assert.Empty(t, r.follower.instances)
	})
}

func TestNewFilesAreFoundInAFolderWhoseTimeStandsStill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, Live)
		long := time.Now().Add(-time.Hour)
		holdTime := func() { require.NoError(t, os.Chtimes(r.dir, long, long)) }
		holdTime()
		r.start()
		r.run(time.Second)
		r.write("a", 1, 0, 10)
		holdTime()
		r.run(7 * time.Second)
		assert.Len(t, r.sent(), 1)
		r.write("b", 2, 1, 20)
		holdTime()
		r.run(500 * time.Millisecond)
		assert.Equal(t, 2, r.follower.Status().Files)
	})
}

func TestAStepThatSeveralFilesShowIsToldOnce(t *testing.T) {
	r := newRig(t, Finished)
	r.write("a", 1, 0, 60_000, 60_100, 200, 300)
	r.write("b", 2, 1, 60_050, 60_150, 250, 350)
	r.start()
	r.send()
	assert.Equal(t, []time.Duration{-59_900 * time.Millisecond}, r.steps)
	sent := r.sent()
	require.Len(t, sent, 9)
	assert.ElementsMatch(t, []float64{60_000, 60_050, 60_100, 60_150}, sent[:4])
	assert.ElementsMatch(t, []float64{200, 250, 300, 350}, sent[5:])
}

func TestManyFilesShareTheMemoryForReadingAhead(t *testing.T) {
	r := newRig(t, Finished)
	r.settings.BatchRows = 4096
	ends := make([]float64, 2000)
	for i := range ends {
		ends[i] = float64(100 * i)
	}
	for pid := range int64(64) {
		r.write(fmt.Sprint(pid), pid+2, pid+1, ends...).name = strings.Repeat("x", 2000)
	}
	r.start()
	for range 10 {
		_, err := r.follower.Poll(t.Context())
		require.NoError(t, err)
		held := 0
		for s := range r.follower.instances[0].streams() {
			held += s.meanSize() * len(s.records.items())
		}
		require.Less(t, held, 2*readAheadBytes)
	}
	assert.NotEmpty(t, r.sent())
}
