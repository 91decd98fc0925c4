package event

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAListReaderTellsWhichMembersOnlyGoOn(t *testing.T) {
	type running struct {
		Member
		memo Memo
	}
	random := rand.New(rand.NewPCG(1, 1))
	var builder ListBuilder
	var reader ListReader
	var batch []*running
	var last []Member
	var listed, wentOn int
	for step := range 2 * maxBias { // The bias starts over, and the ids are dropped many times.
		batch = slices.DeleteFunc(batch, func(*running) bool { return random.IntN(100) == 0 })
		if random.IntN(4) == 0 {
			joiner := &running{Member: Bare(fmt.Appendf(nil, "request-%d", step))}
			joiner.StepIndex, joiner.Prompt, joiner.Computed = 0, 1+random.Int64N(500), 0
			batch = slices.Insert(batch, random.IntN(len(batch)+1), joiner)
		}
		var want []Member
		builder.BeginStep()
		for _, r := range batch {
			r.Scheduled = min(max(r.Prompt-r.Computed, 1), 200)
			builder.AddToStep(&r.memo, r.ID, r.StepIndex, r.Scheduled, r.Prompt, r.Computed)
			want = append(want, r.Member)
			r.StepIndex, r.Computed = r.StepIndex+1, r.Computed+r.Scheduled
		}

		var got []Member
		for was := range reader.Read(builder.End()) {
			got = append(got, *reader.Member())
			if was != Changed {
				next := last[was]
				next.StepIndex, next.Computed = next.StepIndex+1, next.Computed+1
				require.Equal(t, next, *reader.Member())
				wentOn++
			}
		}
		require.Equal(t, want, got)
		last, listed = got, listed+len(got)
	}
	assert.Greater(t, wentOn, listed*9/10)
}
