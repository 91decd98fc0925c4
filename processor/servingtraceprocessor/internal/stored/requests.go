package stored

import "github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/ids"

// Tracker is a requests.Tracker without its requests and calls.
type Tracker struct {
	Closing        []Closing      `cbor:"1,keyasint,omitzero"`
	Blame          map[int]Blame  `cbor:"2,keyasint,omitzero"`
	Queues         []Queue        `cbor:"3,keyasint,omitzero"`
	OutputThreads  map[int64]bool `cbor:"4,keyasint,omitzero"`
	LastCallSerial uint64         `cbor:"5,keyasint,omitzero"`
	TrackerHistory
	Ledgers []Ledger `cbor:"150,keyasint,omitzero"`
}

// TrackerHistory is part of a Tracker.
type TrackerHistory struct {
	LastSerial            uint64 `cbor:"6,keyasint,omitzero"`
	SeenArrival           bool   `cbor:"7,keyasint,omitzero"`
	LastOutput            int64  `cbor:"8,keyasint,omitzero"`
	LastOutputLoss        int64  `cbor:"9,keyasint,omitzero"`
	SeenPreemption        bool   `cbor:"10,keyasint,omitzero"`
	UnrecordedPreemptions bool   `cbor:"11,keyasint,omitzero"`
	SeenResponse          bool   `cbor:"40,keyasint,omitzero"`
	SeenQueueing          bool   `cbor:"41,keyasint,omitzero"`
	LastGap               int64  `cbor:"120,keyasint,omitzero"`
	LastResult            int64  `cbor:"180,keyasint,omitzero"`
	SeenAnnouncement      bool   `cbor:"181,keyasint,omitzero"`
}

// Closing is a request that has ended, with its deadline.
type Closing struct {
	Deadline int64  `cbor:"1,keyasint,omitzero"`
	Serial   uint64 `cbor:"2,keyasint,omitzero"`
}

// Queue is what is known of a process's queue.
type Queue struct {
	Backlog int64  `cbor:"1,keyasint,omitzero"`
	Empty   int64  `cbor:"2,keyasint,omitzero"`
	Host    string `cbor:"3,keyasint,omitzero"`
	PID     int64  `cbor:"4,keyasint,omitzero"`
}

// Blame is what is kept of one scheduler's recent steps.
type Blame struct {
	Suspicion Suspicion `cbor:"1,keyasint,omitzero"`
	Running   []uint64  `cbor:"2,keyasint,omitzero"`
}

// Suspicion follows one scheduler's slow steps.
type Suspicion struct {
	Run     SlowRun `cbor:"1,keyasint,omitzero"`
	WasSlow bool    `cbor:"2,keyasint,omitzero"`
	Noise   float64 `cbor:"3,keyasint,omitzero"`
}

// SlowRun is a run of slow steps with its suspect.
type SlowRun struct {
	Suspect      RequestRef `cbor:"1,keyasint,omitzero"`
	Steps        int64      `cbor:"2,keyasint,omitzero"`
	Excess       int64      `cbor:"3,keyasint,omitzero"`
	Cost         int64      `cbor:"4,keyasint,omitzero"`
	NormalStreak int        `cbor:"5,keyasint,omitzero"`
	Sampled      int64      `cbor:"6,keyasint,omitzero"`
	Named        bool       `cbor:"7,keyasint,omitzero"`
}

// RequestRef is a steps.RequestRef.
type RequestRef struct {
	Serial uint64  `cbor:"1,keyasint,omitzero"`
	ID     string  `cbor:"2,keyasint,omitzero"`
	Ref    ids.Ref `cbor:"3,keyasint,omitzero"`
}

// Call is a client's call of which requests are still to be made.
type Call struct {
	CallFacts
	Attributes Attributes `cbor:"15,keyasint,omitzero"`
	Measured   Values     `cbor:"16,keyasint,omitzero"`
}

// CallFacts is part of a Call.
type CallFacts struct {
	Serial      uint64   `cbor:"1,keyasint,omitzero"`
	ID          string   `cbor:"2,keyasint,omitzero"`
	ResponseID  string   `cbor:"3,keyasint,omitzero"`
	Host        string   `cbor:"4,keyasint,omitzero"`
	Arrival     int64    `cbor:"5,keyasint,omitzero"`
	Began       int64    `cbor:"6,keyasint,omitzero"`
	InputTokens int64    `cbor:"7,keyasint,omitzero"`
	Side        string   `cbor:"8,keyasint,omitzero"`
	TraceParent string   `cbor:"9,keyasint,omitzero"`
	Outcome     string   `cbor:"10,keyasint,omitzero"`
	Reported    int64    `cbor:"11,keyasint,omitzero"`
	Repeated    bool     `cbor:"12,keyasint,omitzero"`
	CallID      string   `cbor:"13,keyasint,omitzero"`
	Choices     []string `cbor:"14,keyasint,omitzero"`
	Tentative   bool     `cbor:"180,keyasint,omitzero"`
	SharedID    string   `cbor:"190,keyasint,omitzero"`
}

// Request is an open requests.Request.
type Request struct {
	Identity
	Timeline
	Counts
	Ending
	Missed     Missed       `cbor:"37,keyasint,omitzero"`
	Attributes Attributes   `cbor:"38,keyasint,omitzero"`
	Measured   Values       `cbor:"39,keyasint,omitzero"`
	TokenGaps  TokenGaps    `cbor:"40,keyasint,omitzero"`
	Subspans   []Subspan    `cbor:"41,keyasint,omitzero"`
	Traits     Traits       `cbor:"42,keyasint,omitzero"`
	Progress   Progress     `cbor:"43,keyasint,omitzero"`
	Recent     []StepEntry  `cbor:"44,keyasint,omitzero"`
	Pause      *Delay       `cbor:"45,keyasint,omitzero"`
	Account    Account      `cbor:"46,keyasint,omitzero"`
	Wait       QueueWait    `cbor:"150,keyasint,omitzero"`
	QueueNote  *QueueNote   `cbor:"151,keyasint,omitzero"`
	Entering   []QueueEntry `cbor:"152,keyasint,omitzero"`
}

// Identity is part of a Request.
type Identity struct {
	Serial         uint64  `cbor:"1,keyasint,omitzero"`
	Ref            ids.Ref `cbor:"2,keyasint,omitzero"`
	ID             string  `cbor:"3,keyasint,omitzero"`
	ResponseID     string  `cbor:"4,keyasint,omitzero"`
	Host           string  `cbor:"5,keyasint,omitzero"`
	PID            int64   `cbor:"6,keyasint,omitzero"`
	Scheduler      int     `cbor:"7,keyasint,omitzero"`
	ExpectsArrival bool    `cbor:"8,keyasint,omitzero"`
	MayBeProbe     bool    `cbor:"9,keyasint,omitzero"`
	Side           string  `cbor:"10,keyasint,omitzero"`
	ParentSpan     uint64  `cbor:"11,keyasint,omitzero"`
	NoFrontEnd     bool    `cbor:"120,keyasint,omitzero"`
	MadeByFrontEnd bool    `cbor:"180,keyasint,omitzero"`
}

// Timeline is part of a Request.
type Timeline struct {
	Began       int64 `cbor:"12,keyasint,omitzero"`
	LastSeen    int64 `cbor:"13,keyasint,omitzero"`
	Arrival     int64 `cbor:"14,keyasint,omitzero"`
	Queued      int64 `cbor:"15,keyasint,omitzero"`
	Admitted    int64 `cbor:"16,keyasint,omitzero"`
	Ready       int64 `cbor:"17,keyasint,omitzero"`
	Scheduled   int64 `cbor:"18,keyasint,omitzero"`
	FirstToken  int64 `cbor:"19,keyasint,omitzero"`
	LastToken   int64 `cbor:"20,keyasint,omitzero"`
	LastWork    int64 `cbor:"21,keyasint,omitzero"`
	Released    int64 `cbor:"22,keyasint,omitzero"`
	Responded   int64 `cbor:"23,keyasint,omitzero"`
	FirstOutput int64 `cbor:"50,keyasint,omitzero"`
	LastAnswer  int64 `cbor:"181,keyasint,omitzero"`
}

// Counts is part of a Request.
type Counts struct {
	InputTokens       int64 `cbor:"24,keyasint,omitzero"`
	CachedTokens      int64 `cbor:"25,keyasint,omitzero"`
	Tokens            int64 `cbor:"26,keyasint,omitzero"`
	ExtraTokens       int64 `cbor:"27,keyasint,omitzero"`
	ReportedTokens    int64 `cbor:"28,keyasint,omitzero"`
	MinTokens         int64 `cbor:"29,keyasint,omitzero"`
	Steps             int64 `cbor:"30,keyasint,omitzero"`
	Preemptions       int64 `cbor:"31,keyasint,omitzero"`
	CostToOthers      int64 `cbor:"32,keyasint,omitzero"`
	OmittedSubspans   int64 `cbor:"33,keyasint,omitzero"`
	QueueCostToOthers int64 `cbor:"153,keyasint,omitzero"`
	SlowedSteps       int64 `cbor:"154,keyasint,omitzero"`
}

// Ending is part of a Request.
type Ending struct {
	Final      bool   `cbor:"34,keyasint,omitzero"`
	Superseded bool   `cbor:"90,keyasint,omitzero"`
	Deadline   int64  `cbor:"35,keyasint,omitzero"`
	Outcome    string `cbor:"36,keyasint,omitzero"`
}

// Missed is a requests.Missed.
type Missed struct {
	Anything      bool `cbor:"1,keyasint,omitzero"`
	Steps         bool `cbor:"2,keyasint,omitzero"`
	LastSteps     bool `cbor:"3,keyasint,omitzero"`
	LastStepTimes bool `cbor:"4,keyasint,omitzero"`
	Response      bool `cbor:"5,keyasint,omitzero"`
	FirstOutput   bool `cbor:"6,keyasint,omitzero"`
	Waits         bool `cbor:"20,keyasint,omitzero"`
	Answer        bool `cbor:"180,keyasint,omitzero"`
	WaitsOfOthers bool `cbor:"150,keyasint,omitzero"`
}

// TokenGaps is a requests.TokenGaps.
type TokenGaps struct {
	Longest int64    `cbor:"1,keyasint,omitzero"`
	Buckets []uint64 `cbor:"2,keyasint,omitzero"`
}

// Subspan is a requests.Subspan.
type Subspan struct {
	Kind    uint8      `cbor:"1,keyasint,omitzero"`
	Start   int64      `cbor:"2,keyasint,omitzero"`
	End     int64      `cbor:"3,keyasint,omitzero"`
	Step    ids.Ref    `cbor:"4,keyasint,omitzero"`
	Tokens  int64      `cbor:"5,keyasint,omitzero"`
	Cause   string     `cbor:"6,keyasint,omitzero"`
	Culprit RequestRef `cbor:"7,keyasint,omitzero"`
	Steps   int64      `cbor:"8,keyasint,omitzero"`
	Delay   int64      `cbor:"9,keyasint,omitzero"`
}

// Progress is how far the scheduler has taken a Request.
type Progress struct {
	LastCount       int64   `cbor:"1,keyasint,omitzero"`
	Computed        int64   `cbor:"2,keyasint,omitzero"`
	Scheduled       int64   `cbor:"3,keyasint,omitzero"`
	Context         int64   `cbor:"4,keyasint,omitzero"`
	Position        int64   `cbor:"5,keyasint,omitzero"`
	Furthest        int64   `cbor:"6,keyasint,omitzero"`
	Running         bool    `cbor:"7,keyasint,omitzero"`
	Admitted        int64   `cbor:"8,keyasint,omitzero"`
	PreemptedAt     int64   `cbor:"9,keyasint,omitzero"`
	Recomputing     bool    `cbor:"10,keyasint,omitzero"`
	Yields          int64   `cbor:"11,keyasint,omitzero"`
	Deliveries      int64   `cbor:"12,keyasint,omitzero"`
	EarlyDeliveries int64   `cbor:"13,keyasint,omitzero"`
	Drafted         bool    `cbor:"14,keyasint,omitzero"`
	Overlapped      bool    `cbor:"15,keyasint,omitzero"`
	BeganDecoding   bool    `cbor:"16,keyasint,omitzero"`
	LookedUp        bool    `cbor:"180,keyasint,omitzero"`
	CachedShare     float64 `cbor:"181,keyasint,omitzero"`
	HasCachedShare  bool    `cbor:"182,keyasint,omitzero"`
	SatOut          bool    `cbor:"183,keyasint,omitzero"`
	EndIsMarked     bool    `cbor:"184,keyasint,omitzero"`
}

// StepEntry is a Request's part in one step.
type StepEntry struct {
	EntryFacts
	Delay *Delay `cbor:"15,keyasint,omitzero"`
}

// EntryFacts is part of a StepEntry.
type EntryFacts struct {
	Step        ids.Ref `cbor:"1,keyasint,omitzero"`
	Prefill     bool    `cbor:"2,keyasint,omitzero"`
	Scheduled   int64   `cbor:"3,keyasint,omitzero"`
	Redone      int64   `cbor:"4,keyasint,omitzero"`
	Began       int64   `cbor:"5,keyasint,omitzero"`
	PreemptedAt int64   `cbor:"6,keyasint,omitzero"`
	Yield       int64   `cbor:"7,keyasint,omitzero"`
	Tokens      int64   `cbor:"8,keyasint,omitzero"`
	Settled     bool    `cbor:"9,keyasint,omitzero"`
	Start       int64   `cbor:"10,keyasint,omitzero"`
	End         int64   `cbor:"11,keyasint,omitzero"`
	AfterGap    bool    `cbor:"12,keyasint,omitzero"`
	Joins       bool    `cbor:"13,keyasint,omitzero"`
	Shared      bool    `cbor:"14,keyasint,omitzero"`
	Ahead       int64   `cbor:"20,keyasint,omitzero"`
	ExtraYield  int64   `cbor:"30,keyasint,omitzero"`
	Position    int64   `cbor:"31,keyasint,omitzero"`
}

// Delay is what others added to a StepEntry.
type Delay struct {
	Prefill      int64      `cbor:"1,keyasint,omitzero"`
	Slow         int64      `cbor:"2,keyasint,omitzero"`
	Paused       int64      `cbor:"3,keyasint,omitzero"`
	SlowSchedule int64      `cbor:"4,keyasint,omitzero"`
	Culprit      RequestRef `cbor:"5,keyasint,omitzero"`
	Blamed       int64      `cbor:"6,keyasint,omitzero"`
	Step         ids.Ref    `cbor:"7,keyasint,omitzero"`
}

// Account says how a Request's prefill and decode were spent.
type Account struct {
	TimeSpent
	Culprits []Culprit `cbor:"9,keyasint,omitzero"`
	Stall    *Subspan  `cbor:"10,keyasint,omitzero"`
	Unproven Unproven  `cbor:"11,keyasint,omitzero"`
}

// TimeSpent is part of an Account.
type TimeSpent struct {
	Prefill      int64 `cbor:"1,keyasint,omitzero"`
	Decode       int64 `cbor:"2,keyasint,omitzero"`
	Shared       int64 `cbor:"3,keyasint,omitzero"`
	Recompute    int64 `cbor:"4,keyasint,omitzero"`
	Interference int64 `cbor:"5,keyasint,omitzero"`
	Slow         int64 `cbor:"6,keyasint,omitzero"`
	Preempted    int64 `cbor:"7,keyasint,omitzero"`
	Unrecorded   int64 `cbor:"8,keyasint,omitzero"`
}

// Culprit is another request, with what it has cost.
type Culprit struct {
	Request RequestRef `cbor:"1,keyasint,omitzero"`
	Amount  int64      `cbor:"2,keyasint,omitzero"`
}

// Unproven is the cost of slow steps that a request may have caused.
type Unproven struct {
	Serial uint64 `cbor:"1,keyasint,omitzero"`
	Amount int64  `cbor:"2,keyasint,omitzero"`
}
