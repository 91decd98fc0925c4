package event

// Kind says what happened. docs/architecture.md lists the row that gives each in every engine.
type Kind uint8

// The values travel between collectors and are stored: add new kinds at the end.
// A processor skips and counts a kind that it does not know.
const (
	// Arrived: the front end received request Name.
	Arrived Kind = iota + 1
	// Queued: request Name entered the scheduler's queue.
	Queued
	// Admitted: Members left the queue and were given KV cache.
	Admitted
	// Preempted: Members were put back in the queue.
	Preempted
	// Released: the engine freed request Name. It has ended, unless Preempted follows.
	Released
	// Delivered: the front end received one step's output for each of Members, or for Name.
	Delivered
	// Responded: the front end finished request Name.
	Responded
	// Scheduled: a scheduling pass chose Members.
	Scheduled
	// Executed: the executor's call for Members ended. Start is zero where the source lost it.
	// Without Members it is of the step whose Scheduled ended at Start.
	Executed
	// Stage: a span called Name inside a step, placed by its Role.
	Stage
	// Load: Values describe the queues and the cache, and hold for the steps that follow.
	Load
	// OutputLost: a row that may have been a Delivered or a Responded could not be read.
	OutputLost
	// Noted: further Details or Values of request Name, which has arrived.
	Noted
	// Ready: request Name can run without a prefill of its own: its KV cache has come.
	// An earlier Start is when it began to wait for that.
	Ready
	// HandedOver: Members were sent to the workers, whose events tell when the step ends.
	HandedOver
	// Replied: an answer of the workers reached the scheduler's process, on Thread.
	Replied
	// LastDelivered: the last response for request Name. On a Thread that delivers
	// no other output it holds no token, and is an abort.
	LastDelivered
	// Ended: the engine says that request Name is over, with Details.Outcome if it knows.
	Ended
	// Dispatched: a coordinator sent request Name to the instances that serve it.
	Dispatched
	// Profiled: a profiler saw a worker begin a step. Values give its batch's size,
	// Details.Profile its course, and Details.Attributes its longest kernels.
	Profiled
	// Gap: the source says that it lost events of this Process and Thread just before.
	Gap
	// ClockStepped: the sender's later events are on another clock than its earlier ones.
	// It is alone in its batch, and takes effect when that comes, whatever its time.
	ClockStepped
	// Yielded: the step whose Scheduled ended at Start gave each of Members its OutputLength in new tokens,
	// and checked its Scheduled drafts. It comes before that step's Executed. See Traits.RecordsYields.
	Yielded
	// ExpertsCounted: Details.Table holds a running total of the tokens of each slot of this rank.
	ExpertsCounted
	// ExpertsPlaced: Details.Table holds, for each expert, the instance's slot to which this rank now sends its tokens.
	ExpertsPlaced
	// KernelRan: the kernel Name ran on the device numbered Thread.
	KernelRan
	// Communicated is KernelRan for a call that other ranks take part in.
	Communicated
	// RankProfiled is Profiled for one of several ranks, which Details.Attributes name. It makes no step.
	RankProfiled
	// Collected: the scheduler has the result of its oldest step with these Members, or with any if they are lost.
	// See EndsWithCollection.
	Collected
	// LookedUp: the scheduler looked up the prompt of request Name in its cache, in order to prefill it. See Lookups.
	LookedUp
	// Answered: the front end sent a response for request Name, which may be its last. See Traits.UnmarkedEnds.
	Answered
	// Announced: the front end received one call for all of Members. It can come many times, and they need never run.
	Announced
	// Forwarded: the front end sent Members to the engine. One that has not arrived is a request of its own making.
	Forwarded

	kindCount
)

// Role says where in a step a Stage lies.
type Role uint8

// The values travel between collectors and are stored: add new roles at the end.
const (
	// Anywhere stages are placed by time alone.
	Anywhere Role = iota
	// Before stages lead up to the worker's next Forward.
	Before
	// Forward is the model's forward pass: one for each step on each worker.
	Forward
	// Sample turns the forward pass into tokens. A step has no result before it ends.
	Sample
	// After stages follow Forward on its thread and are part of the result.
	After
	// ForwardAhead is a Forward of a worker that answers before it has the result.
	ForwardAhead
	// Report marks the one worker whose result the scheduler gets. It is not shown.
	Report
	// Scheduling is a scheduling pass that does not list its members.
	Scheduling

	roleCount
)

// IsForward reports whether the stage is a forward pass of either kind.
func (r Role) IsForward() bool { return r == Forward || r == ForwardAhead }
