package simulate

import (
	"container/list"
	"slices"

	"github.com/servingtrace/servingtrace/internal/engine"
	"github.com/servingtrace/servingtrace/internal/steptime"
)

// stallPatience is how long after its time a stall still happens, to a replica that was idle then.
const stallPatience = 1.0

// A policy is the model of one engine.Policy.
type policy interface {
	// choose fills the replica's batch, and takes the blocks that it needs.
	choose(now float64)
	// startDecoding takes a job whose prompt is computed.
	startDecoding(*job)
	// requeue takes a job that was preempted.
	requeue(*job)
	// retire takes a job that has had its last token, unless scheduling is asynchronous.
	retire(*job)
}

// replica is one scheduler with its device.
type replica struct {
	run      *run
	settings engine.Values
	timing   Timing
	stalls   []Stall
	spells   []Spell
	policy   policy

	cache   cache
	waiting list.List
	// running is in order of admission. It may still list jobs that have left; admitted counts the others.
	running    []*job
	admitted   int
	prefilling []*job
	decoders   decoders
	// leaving have ended, which an asynchronous scheduler learns only after its next pass.
	leaving []*job

	// The batch is the chunks and, if decodes is set, all decoders.
	chunks  []chunk
	decodes bool
	// preempted is whether this pass has preempted.
	preempted bool
	// triedInVain is whether a pass that found no room for a prefill came before this one.
	triedInVain bool
	// retryAt is when a pass that has held a request back will take it.
	retryAt float64

	idle     bool
	nextPass float64
	// busyUntil is the end of the last step, and resultAt when the scheduler has dealt with its result.
	busyUntil, resultAt float64
}

// chunk is a part of a prompt.
type chunk struct {
	job    *job
	tokens int
}

func (r *run) newReplicas(index int) []*replica {
	pool, rules := r.server.Pools[index], r.server.Engine.Scheduling
	v := pool.Settings
	isDecodePool := index > 0
	remembers := v[engine.PrefixCaching] != 0 && !isDecodePool
	var blocks layout
	if remembers {
		blocks = newLayout(r.load, v[engine.BlockSize])
	}
	replicas := make([]*replica, pool.Replicas)
	for i := range replicas {
		s := &replica{run: r, settings: v, timing: pool.Timing, idle: true}
		s.cache = newCache(v[engine.Blocks]/rules.PerBlock(&v)-rules.ReservedBlocks, v[engine.BlockSize], remembers, blocks, r.load.Warm)
		s.decoders.filling = make([]int, v[engine.BlockSize])
		if stalls := pool.Timing.Stalls; len(stalls) > 0 {
			s.stalls = stalls[i%len(stalls)]
		}
		if spells := pool.Timing.Spells; len(spells) > 0 {
			s.spells = spells[i%len(spells)]
		}
		switch {
		case rules.Policy == engine.RunningFirst:
			s.policy = &runningFirst{replica: s}
		case rules.Policy == engine.Reserving:
			s.policy = newReserving(s)
		case v[engine.Chunking] != 0 || isDecodePool:
			s.settings[engine.Chunking] = 1
			s.policy = &runningFirst{replica: s, splitFuse: true}
		case len(r.server.Pools) > 1:
			s.policy = &prefillFirst{replica: s}
		default:
			s.policy = &prefillFirst{replica: s, delay: queueDelay}
		}
		replicas[i] = s
	}
	return replicas
}

func (s *replica) take(j *job) {
	s.waiting.PushBack(j)
	if s.idle {
		s.idle, s.nextPass = false, max(s.nextPass, j.queued)
	}
}

// pass schedules a step, and works out at once what comes of it.
func (s *replica) pass() {
	now, admitted := s.nextPass, s.admitted
	s.chunks, s.decodes, s.preempted, s.triedInVain = s.chunks[:0], false, false, false
	s.policy.choose(now)
	shape := s.shape()
	members := int(shape.DecodeTokens + shape.PrefillRequests)
	if s.decodes {
		s.decoders.step()
	}
	changed := s.releaseLeaving() || s.admitted < admitted
	if members == 0 {
		// Nothing more can happen before the last result, or else before an arrival.
		s.nextPass = max(now, s.resultAt, s.retryAt)
		s.idle = !changed && s.nextPass == now
		return
	}

	if s.triedInVain {
		now += s.timing.EmptyPass
	}
	start := max(now+s.timing.Launch, s.busyUntil)
	factor := s.spellAt(start)
	end := s.withStalls(start, start+factor*s.timing.Step(shape))
	s.run.result.Steps++
	s.yield(end)

	resultAt := end + factor*(s.timing.Gap+s.timing.GapPerRequest*float64(members))
	s.nextPass = resultAt
	if s.settings[engine.Async] != 0 {
		// The next step is scheduled while this one runs, once the one before has given its result.
		s.nextPass = max(min(s.resultAt, end-s.timing.Launch), now+s.timing.Launch)
	}
	s.busyUntil, s.resultAt = end, resultAt
}

func (s *replica) shape() (shape steptime.Shape) {
	if s.decodes {
		shape.DecodeTokens = int64(s.decoders.count())
		shape.DecodeContext = int64(s.decoders.context + s.decoders.count())
	}
	for _, c := range s.chunks {
		tokens, context := int64(c.tokens), int64(c.job.computed+c.tokens)
		if c.job.pulled {
			shape.DecodeTokens++
			shape.DecodeContext += context
			continue
		}
		shape.PrefillRequests++
		shape.PrefillTokens += tokens
		shape.PrefillContext += context
		shape.PrefillPairs += tokens * (context - tokens/2)
	}
	return shape
}

func (s *replica) spellAt(now float64) (factor float64) {
	for len(s.spells) > 0 && s.spells[0].Until < now {
		s.spells = s.spells[1:]
	}
	if len(s.spells) == 0 {
		return 1
	}
	return s.spells[0].Factor
}

func (s *replica) withStalls(start, end float64) float64 {
	for len(s.stalls) > 0 && s.stalls[0].At < end {
		if s.stalls[0].At > start-stallPatience {
			end += s.stalls[0].Length
		}
		s.stalls = s.stalls[1:]
	}
	return end
}

// yield gives the members their tokens.
func (s *replica) yield(at float64) {
	for j := s.decoders.nextEnded(); j != nil; j = s.decoders.nextEnded() {
		s.end(j, at)
	}
	for _, c := range s.chunks {
		j := c.job
		j.computed, j.pulled = j.computed+c.tokens, false
		if j.lacks() > 0 {
			continue
		}
		j.yielded = true
		if j.generated++; j.generated == 1 {
			j.firstToken, j.decodesFrom = at, at
		}
		if j.generated >= j.output {
			s.end(j, at)
		} else {
			s.policy.startDecoding(j)
		}
	}
	if len(s.chunks) > 0 {
		s.prefilling = slices.DeleteFunc(s.prefilling, func(j *job) bool { return j.yielded })
	}
}

func (s *replica) end(j *job, at float64) {
	j.ended = true
	s.run.finish(j, at)
	if s.settings[engine.Async] == 0 {
		s.policy.retire(j)
		return
	}
	s.leaving = append(s.leaving, j)
	if !s.run.server.SkipsSurplus {
		s.policy.startDecoding(j)
	}
}

func (s *replica) releaseLeaving() (released bool) {
	for _, j := range s.leaving {
		if j.running {
			s.release(j)
		}
	}
	released, s.leaving = len(s.leaving) > 0, s.leaving[:0]
	return released
}

// release takes a job's place and blocks.
func (s *replica) release(j *job) {
	s.decoders.remove(j)
	j.running = false
	s.cache.release(j)
	s.admitted--
	if len(s.running) > 2*s.admitted+16 {
		s.running = slices.DeleteFunc(s.running, func(j *job) bool { return !j.running })
	}
}

// admit gives the job at a place in the queue the blocks that it hit, and a place among the running.
func (s *replica) admit(queued *list.Element, h hit) {
	j := s.waiting.Remove(queued).(*job)
	if j.releases == 0 {
		s.run.result.CachedTokens += h.blocks() * s.cache.blockSize
	}
	s.cache.claim(j, h)
	if j.pulled {
		j.computed, j.decodesFrom = j.Prompt+j.generated-1, s.nextPass
	}
	s.addRunning(j)
	j.yielded = false
	s.prefilling = append(s.prefilling, j)
}

func (s *replica) addRunning(j *job) {
	j.running = true
	s.running = append(s.running, j)
	s.admitted++
}

// shortfall returns how many more blocks a job needs to hold so many tokens.
func (s *replica) shortfall(j *job, tokens int) int {
	return max(blocksFor(tokens, s.cache.blockSize)-j.blocks, 0)
}

// grow needs the shortfall to be free.
func (s *replica) grow(j *job, tokens int) {
	more := s.shortfall(j, tokens)
	s.cache.allocate(more)
	j.blocks += more
}

func (s *replica) addChunk(j *job, tokens int) {
	s.grow(j, j.computed+tokens)
	s.cache.publish(j, j.computed+tokens)
	s.chunks = append(s.chunks, chunk{j, tokens})
}

// addDecoders needs their blocks to be free.
func (s *replica) addDecoders() {
	s.cache.allocate(s.decoders.needBlocks())
	s.decodes = true
}

// preempt sends a running job back to wait. One that has ended just leaves.
func (s *replica) preempt(j *job) {
	s.preempted = true
	for i := len(s.running) - 1; i >= 0; i-- {
		if s.running[i] == j {
			s.running = slices.Delete(s.running, i, i+1)
			break
		}
	}
	s.prefilling = slices.DeleteFunc(s.prefilling, func(other *job) bool { return other == j })
	s.release(j)
	if !j.ended {
		s.run.result.Preemptions++
		s.policy.requeue(j)
	}
}

// newest returns the running job that was admitted last. There must be one.
func (s *replica) newest() *job {
	for !s.running[len(s.running)-1].running {
		s.running = s.running[:len(s.running)-1]
	}
	return s.running[len(s.running)-1]
}
