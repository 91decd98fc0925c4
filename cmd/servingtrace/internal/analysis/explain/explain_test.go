package explain

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records/recordstest"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

type attrs = recordstest.Attrs

func TestTheSentencesNameTheCauseAndSetItBesideLikeOnes(t *testing.T) {
	sized := func(input int, seconds float64) attrs {
		return attrs{semconv.InputTokens: input, semconv.OutputTokens: 20, semconv.EndToEnd: seconds, semconv.Outcome: semconv.Completed}
	}
	victim := sized(30, 13)
	victim[semconv.BudgetPrefix+semconv.Queue], victim[semconv.BudgetPrefix+semconv.Decode] = 12.8, 0.2
	victim[semconv.BlamedID] = "hog"
	spans := recordstest.New().Request("victim", 0, 13000, victim)
	spans.Add(semconv.Queue, 0, 12800, attrs{
		semconv.QueueCause: semconv.BatchLimit, semconv.QueueLimit: 8, semconv.QueueHeldBy: "globex", semconv.QueueHeldShare: 0.96,
	})
	spans.Request("hog", 1, 20000, sized(4000, 20)).Request("later", 70_000, 71_000, sized(30, 1))
	spans.Request("a", 1, 2, sized(15, 0.1)).Request("b", 1, 2, sized(30, 0.2)).Request("c", 1, 2, sized(60, 0.3))
	requests := spans.Recording().Requests
	assert.Equal(t, []string{
		"It queued 12.8 s: the batch was full (8 of 8), 96% held by globex.",
		"The request that delayed it most is hog (4000 tokens in, 20 out).",
		"It took 65.0 times as long as 3 like requests around it, whose median is 200 ms.",
	}, Request(requests[0], requests).Sentences[1:])
}

func TestEveryPartOfTheBudgetHasASentence(t *testing.T) {
	for _, part := range semconv.BudgetParts {
		assert.Contains(t, partSentences[part], "%s", part)
	}
}

func TestAWholeIDBeatsABeginning(t *testing.T) {
	requests := recordstest.New().
		Request("cmpl-7-0", 0, 1, attrs{semconv.ResponseID: "cmpl-7"}).
		Request("cmpl-7-1", 1, 2, attrs{semconv.ResponseID: "cmpl-7"}).
		Request("cmpl-70-0", 2, 3, attrs{semconv.ResponseID: "cmpl-70"}).Recording().Requests
	assert.Equal(t, requests[:2], NewQuery("7").Best(requests))
	assert.Equal(t, requests[1:2], NewQuery("cmpl-7-1").Best(requests))
	assert.Equal(t, requests, NewQuery("cmp").Best(requests))
	assert.Empty(t, NewQuery("0-0").Best(requests))
}
