package requests

import (
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/steps"
)

// This file says why a scheduling pass left requests in the queue. docs/slow-requests.md states the rules.

// queueCause is what kept a request in the queue. The values are stored: add new ones at the end.
type queueCause uint8

const (
	unknownCause queueCause = iota
	batchLimit
	kvCache
	tokenBudget
	prefillBatch

	causeCount
)

var causeNames = [causeCount]string{"", semconv.BatchLimit, semconv.KVCache, semconv.TokenBudget, semconv.PrefillBatch}

const (
	// fullCache is the use of the KV cache from which a waiting request is taken to lack blocks.
	fullCache = 0.9
	// roomNeeded times the waiting requests' mean length must be free before the cache is ruled
	// out, since the one at the head of the queue may be longer than the mean.
	roomNeeded = 2
	// fullBudget is the part of the most tokens seen from which a step is full. Some engines overshoot by a token.
	fullBudget = 0.98
	// stepsAtLimit steps must leave requests waiting at the greatest size before that counts as the limit.
	stepsAtLimit = 3
)

// limits is what a scheduler's steps have shown of its settings.
type limits struct {
	// MostRunning and MostTokens are the greatest seen.
	MostRunning, MostTokens int64
	// StepsAtMostRunning counts the steps of that size that left requests waiting for no other reason.
	StepsAtMostRunning int64
	// StepsAtMostTokens counts the steps of about that many tokens.
	StepsAtMostTokens int64
}

// runningIn returns how many requests take up a place during a step. Not all of them need be its members.
func runningIn(step *steps.Step) int64 {
	running, _ := step.Load.Get(measure.Running)
	return max(int64(running), step.Shape.Requests)
}

// learn is told of every step.
func (l *limits) learn(step *steps.Step) {
	if running := runningIn(step); running > l.MostRunning {
		l.MostRunning, l.StepsAtMostRunning = running, 0
	}
	if float64(l.MostTokens) < fullBudget*float64(step.Shape.Tokens) {
		l.StepsAtMostTokens = 0
	}
	l.MostTokens = max(l.MostTokens, step.Shape.Tokens)
	if l.hasMostTokens(step) {
		l.StepsAtMostTokens++
	}
}

func (l *limits) hasMostTokens(step *steps.Step) bool {
	return step.Shape.PrefillRequests > 0 && float64(step.Shape.Tokens) >= fullBudget*float64(l.MostTokens)
}

// explain says why a step left requests of a mean length waiting. running holds all that take up a place.
func (l *limits) explain(step *steps.Step, running []*Request, waitingLength int64) queueCause {
	atMostRunning := runningIn(step) == l.MostRunning
	usage, usageKnown := step.Load.Get(measure.CacheUsage)
	shape := &step.Shape
	switch {
	case atMostRunning && l.StepsAtMostRunning >= stepsAtLimit:
		return batchLimit
	case usageKnown && lacksRoom(step, usage, running, waitingLength):
		return kvCache
	case l.hasMostTokens(step) && (cutsAPrompt(step, running) || l.StepsAtMostTokens >= stepsAtLimit):
		return tokenBudget
	case !usageKnown:
		return unknownCause // The cache cannot be ruled out.
	case shape.PrefillRequests == shape.Requests && runningIn(step) > shape.Requests && !step.Overlap.Pipelined:
		return prefillBatch
	case atMostRunning:
		if l.StepsAtMostRunning++; l.StepsAtMostRunning >= stepsAtLimit {
			return batchLimit
		}
	}
	return unknownCause
}

// valueOf returns the limit behind a cause, or zero.
func (l *limits) valueOf(cause queueCause) int64 {
	switch {
	case cause == batchLimit && l.StepsAtMostRunning >= stepsAtLimit:
		return l.MostRunning
	case cause == tokenBudget:
		return l.MostTokens
	}
	return 0
}

// lacksRoom works out the cache's size from its use and the tokens that are in it.
func lacksRoom(step *steps.Step, usage float64, running []*Request, waitingLength int64) bool {
	var held float64
	for _, r := range running {
		held += r.holds(kvCache, step)
	}
	return usage >= fullCache || held*(1-usage) < usage*float64(roomNeeded*waitingLength)
}

func cutsAPrompt(step *steps.Step, running []*Request) bool {
	for _, r := range running {
		if entry := r.entryOf(step); entry != nil && entry.Prefill && entry.Yield == 0 {
			return true
		}
	}
	return false
}

// holds returns how much a running request has of what the waiting ones lack in a step.
func (r *Request) holds(cause queueCause, step *steps.Step) float64 {
	switch cause {
	case batchLimit:
		return 1
	case kvCache:
		return float64(max(r.positionAt(step), 1))
	}
	if entry := r.entryOf(step); entry != nil {
		return float64(max(entry.Scheduled, 1))
	}
	return 0
}
