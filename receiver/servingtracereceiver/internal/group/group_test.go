package group

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/overlap"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

func file(pid, parent int64, changes ...func(*File)) File {
	f := File{
		Process: event.Process{Host: "pod", PID: pid, Parent: parent},
		Run:     "run",
		Span:    overlap.Range{From: 100, To: 200},
		Worker:  source.Worker{World: 2, Whole: true, Batches: [][2]int64{{1, 8}, {2, 2}}},
	}
	for _, change := range changes {
		change(&f)
	}
	return f
}

func onHost(host string) func(*File) { return func(f *File) { f.Process.Host = host } }

func TestRelatedFilesAreOfOneRunAndHostAndOfParentAndChild(t *testing.T) {
	assert.True(t, Related(file(2, 1), file(3, 2)))
	assert.True(t, Related(file(3, 2), file(2, 1)))
	assert.True(t, Related(file(2, 1), file(2, 1)))
	assert.True(t, Related(file(2, 0), file(9, 0)), "neither gives its parent")
	assert.False(t, Related(file(2, 1), file(3, 1)), "a shell may have started two engines")
	assert.False(t, Related(file(2, 1), file(3, 2, onHost("other"))))
	assert.False(t, Related(file(2, 1), file(3, 2, func(f *File) { f.Run = "earlier" })))
}

func TestRanksRepeatEachOtherOnlyWithTheSameBatchesAtTheSameTime(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*File)
		same   bool
	}{
		"alike":           {func(*File) {}, true},
		"cut short":       {func(f *File) { f.Worker.Whole, f.Worker.Batches = false, f.Worker.Batches[:1] }, true},
		"fewer steps":     {func(f *File) { f.Worker.Batches = f.Worker.Batches[:1] }, false},
		"other batches":   {func(f *File) { f.Worker.Batches[1][0] = 3 }, false},
		"another replica": {func(f *File) { f.Worker.Replica = "1" }, false},
		"another world":   {func(f *File) { f.Worker.World = 4 }, false},
		"the same rank":   {func(f *File) { f.Worker.Rank = 0 }, false},
		"no rank":         {func(f *File) { f.Worker.Rank = event.Unknown }, false},
		"later":           {func(f *File) { f.Span.From += int64(time.Second) }, false},
	} {
		other := file(3, 1, func(f *File) { f.Worker.Rank = 1 }, test.change)
		assert.Equal(t, test.same, SameSteps(file(2, 1), other), name)
		assert.Equal(t, test.same, SameSteps(other, file(2, 1)), name)
	}
}

func TestATraceBelongsToTheRecordingOfItsProcessOrElseOfItsHost(t *testing.T) {
	earlier := func(f *File) { f.Span = overlap.Range{From: 1, To: 99} }
	recordings := [][]File{{file(2, 1)}, {file(5, 4)}, {file(5, 4, earlier)}, {file(5, 4, onHost("other"))}, nil}

	found, process := RecordingsOf(file(5, 0), recordings)
	assert.Equal(t, []int{1}, found)
	assert.EqualValues(t, 4, process.Parent, "as the recording knows it")

	found, _ = RecordingsOf(file(7, 0), recordings)
	assert.Equal(t, []int{0, 1}, found, "a worker that neither recorded")

	found, _ = RecordingsOf(file(7, 0, func(f *File) { f.Worker.World = 1 }), recordings)
	assert.Empty(t, found, "a lone worker runs in its scheduler's process")

	found, process = RecordingsOf(file(7, 0, onHost(semconv.UnknownHost)), recordings[3:])
	assert.Equal(t, []int{0}, found)
	assert.Equal(t, "other", process.Host)
}
