package simulate

import (
	"github.com/servingtrace/servingtrace/internal/engine"
	"github.com/servingtrace/servingtrace/internal/steptime"
)

// Server is what a load runs on.
type Server struct {
	// Engine must have a Scheduling.
	Engine *engine.Engine
	// Pools is one pool, or a prefill pool and then a decode pool.
	Pools   []Pool
	Routing Routing
	// SkipsSurplus is whether an asynchronous scheduler knows a request's last step beforehand.
	SkipsSurplus bool
}

// Pool is a number of like schedulers.
type Pool struct {
	Replicas int
	Settings engine.Values
	Timing   Timing
}

// Routing says which replica gets a request.
type Routing uint8

// The ways to route.
const (
	InTurn Routing = iota
	// AsRecorded follows Request.Replica.
	AsRecorded
	// LeastBusy is the rule of vLLM's data-parallel balancer.
	LeastBusy
)

// Timing says how long a pool's work takes.
type Timing struct {
	// Step is called once for each step, in order.
	Step func(steptime.Shape) float64
	// Gap, and GapPerRequest for each member of a step, pass from its result to the next scheduling pass.
	Gap, GapPerRequest float64
	// EmptyPass is lost before a decode step, by an engine that first tries a prefill in a pass of its own.
	EmptyPass float64
	// Launch passes from the start of a pass to the start of its step.
	Launch float64
	// Stalls holds those of each recorded scheduler, in order of time. The replicas take the lists in turn.
	Stalls [][]Stall
	// Spells is likewise.
	Spells [][]Spell
}

// Spell is a time in which a scheduler's steps and gaps took Factor times as long as usual. It begins where the one before ends.
type Spell struct{ Until, Factor float64 }

// Stall is time that a scheduler lost, whatever its batch was.
type Stall struct{ At, Length float64 }

// Outcome is what became of a request. Its times are on the load's clock, and as its client saw them.
type Outcome struct {
	Arrival, FirstToken, End float64
	// Decode is the length of its decode phase.
	Decode float64
}

// Result is what a run gave.
type Result struct {
	// Outcomes is in the order of the load's requests.
	Outcomes    []Outcome
	Steps       int
	Preemptions int
	// CachedTokens were found in the prefix cache at a request's first step.
	CachedTokens int
}
