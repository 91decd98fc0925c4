package simulate

import (
	"container/heap"
	"fmt"
	"math"

	"github.com/servingtrace/servingtrace/internal/engine"
)

// run is one load on one server.
type run struct {
	load   Load
	server Server
	result Result
	jobs   []job
	pools  [][]*replica
	// turns counts the requests that each pool has got.
	turns []int
	// coming holds the requests that are on their way to a pool, by the time at which they get there.
	coming jobHeap
	// sent counts the requests that clients have sent.
	sent int
}

// Run returns what the server makes of the load. It fails if the settings cannot serve a request.
func Run(load Load, server Server) (Result, error) {
	if err := server.check(load); err != nil {
		return Result{}, err
	}
	r := &run{load: load, server: server, jobs: make([]job, len(load.Requests)), turns: make([]int, len(server.Pools))}
	r.result.Outcomes = make([]Outcome, len(load.Requests))
	for i := range server.Pools {
		r.pools = append(r.pools, r.newReplicas(i))
	}
	for range min(max(load.Users, 1), len(load.Requests)) {
		r.send(load.Requests[r.sent].Arrival)
	}
	for {
		next := r.nextReplica()
		switch {
		case len(r.coming) > 0 && (next == nil || r.coming[0].key <= next.nextPass):
			r.deliver(r.coming.pop())
		case next != nil:
			next.pass()
		default:
			return r.result, r.checkAllServed()
		}
	}
}

func (s Server) check(load Load) error {
	rules := s.Engine.Scheduling
	name := func(knob engine.Knob) string {
		setting, _ := rules.Of(knob)
		return setting.Name
	}
	var longest int
	for i := range load.Requests {
		longest = max(longest, load.Requests[i].Prompt+load.Requests[i].computedOutput()-1)
	}
	for _, pool := range s.Pools {
		v := pool.Settings
		if need := (blocksFor(longest, v[engine.BlockSize]) + rules.ReservedBlocks) * rules.PerBlock(&v); v[engine.Blocks] < need {
			return fmt.Errorf("%s=%d is too small: the longest request has %d tokens, which takes %d",
				name(engine.Blocks), v[engine.Blocks], longest+1, need)
		}
		if budget := v[engine.TokenBudget]; rules.Policy == engine.Reserving && budget > 0 && budget%v[engine.BlockSize] != 0 {
			return fmt.Errorf("the engine does not start unless %s=%d is a multiple of %s=%d",
				name(engine.TokenBudget), budget, name(engine.BlockSize), v[engine.BlockSize])
		}
		if rules.Policy != engine.RunningFirst {
			continue
		}
		if v[engine.TokenBudget] < v[engine.BatchLimit] {
			return fmt.Errorf("the engine does not start with %s=%d below %s=%d",
				name(engine.TokenBudget), v[engine.TokenBudget], name(engine.BatchLimit), v[engine.BatchLimit])
		}
		if v[engine.Chunking] == 0 && v[engine.TokenBudget] < longest {
			return fmt.Errorf("without %s, %s=%d is too small: the longest request has %d tokens",
				name(engine.Chunking), name(engine.TokenBudget), v[engine.TokenBudget], longest+1)
		}
	}
	return nil
}

func (r *run) checkAllServed() error {
	for i, outcome := range r.result.Outcomes {
		if outcome.End == 0 {
			request := &r.load.Requests[i]
			return fmt.Errorf("with these settings a request of %d tokens in and %d out never ends", request.Prompt, request.Output)
		}
	}
	return nil
}

// nextReplica returns the one whose pass comes first, or nil if all are idle.
func (r *run) nextReplica() (next *replica) {
	soonest := math.Inf(1)
	for _, pool := range r.pools {
		for _, replica := range pool {
			if !replica.idle && replica.nextPass < soonest {
				next, soonest = replica, replica.nextPass
			}
		}
	}
	return next
}

// send has a client send the next request of the load.
func (r *run) send(at float64) {
	request, j := &r.load.Requests[r.sent], &r.jobs[r.sent]
	*j = job{Request: request, index: r.sent, output: request.computedOutput(), key: at + request.Ingress}
	if len(r.pools) > 1 {
		j.output = 1
	}
	r.result.Outcomes[r.sent].Arrival = at
	r.sent++
	heap.Push(&r.coming, j)
}

func (r *run) deliver(j *job) {
	j.queued = j.key
	r.route(j).take(j)
	// An open loop is sent only as far ahead as needed, which keeps the heap small.
	for r.load.Users == 0 && r.sent < len(r.jobs) {
		arrival := r.load.Requests[r.sent].Arrival
		if len(r.coming) > 0 && arrival > r.coming[0].key {
			break
		}
		r.send(arrival)
	}
}

func (r *run) route(j *job) *replica {
	pool := r.pools[j.pool]
	chosen := pool[r.turns[j.pool]%len(pool)]
	r.turns[j.pool]++
	switch r.server.Routing {
	case AsRecorded:
		return pool[j.Replica%len(pool)]
	case LeastBusy:
		busy := func(s *replica) int { return 4*s.waiting.Len() + s.admitted }
		for _, other := range pool {
			if busy(other) < busy(chosen) {
				chosen = other
			}
		}
	case InTurn:
	}
	return chosen
}

// finish takes a request that has had its last token from a pool.
func (r *run) finish(j *job, at float64) {
	if j.pool+1 < len(r.pools) && (j.Output > 1 || r.server.Engine.DiscardsPrefillToken) {
		r.handOver(j, at)
		return
	}
	outcome := &r.result.Outcomes[j.index]
	outcome.FirstToken = j.firstToken + j.FirstTokenDelay
	outcome.Decode = at - j.decodesFrom
	outcome.End = at + j.Egress
	if r.load.Users > 0 && r.sent < len(r.jobs) {
		r.send(outcome.End + r.load.Think)
	}
}

// handOver sends a request on to the decode pool. The prefill pool still holds the job that it knows.
func (r *run) handOver(prefilled *job, at float64) {
	j := &job{Request: prefilled.Request, index: prefilled.index, output: prefilled.computedOutput(), pool: 1, pulled: true}
	j.key = at + j.Handover
	if !r.server.Engine.DiscardsPrefillToken {
		j.generated, j.firstToken = 1, at
	}
	heap.Push(&r.coming, j)
}
