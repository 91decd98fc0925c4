package format2

import "github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/ids"

// These types are frozen too: see types.go.

type tracker struct {
	Open              map[uint64]*request  `cbor:"-"`
	LastSerial        uint64               `cbor:"6,keyasint,omitzero"`
	Arrivals          map[string][]*call   `cbor:"-"`
	Families          map[string]*call     `cbor:"-"`
	Closing           []closing            `cbor:"1,keyasint,omitzero"`
	Engines           []engineBlame        `cbor:"-"`
	Queues            map[int64]queueState `cbor:"-"`
	SeenArrival       bool                 `cbor:"7,keyasint,omitzero"`
	LastOutput        int64                `cbor:"8,keyasint,omitzero"`
	OutputThreads     map[int64]bool       `cbor:"4,keyasint,omitzero"`
	SeenPreemption    bool                 `cbor:"10,keyasint,omitzero"`
	HiddenPreemptions bool                 `cbor:"11,keyasint,omitzero"`
	LastLoss          int64                `cbor:"9,keyasint,omitzero"`
}

type closing struct {
	Deadline int64  `cbor:"1,keyasint,omitzero"`
	Serial   uint64 `cbor:"2,keyasint,omitzero"`
}

type queueState struct {
	Backlog int64 `cbor:"1,keyasint,omitzero"`
	Empty   int64 `cbor:"2,keyasint,omitzero"`
}

type engineBlame struct {
	Suspicion suspicion `cbor:"1,keyasint,omitzero"`
	Running   []uint64  `cbor:"2,keyasint,omitzero"`
}

type suspicion struct {
	Run     slowRun `cbor:"1,keyasint,omitzero"`
	WasSlow bool    `cbor:"2,keyasint,omitzero"`
	Noise   float64 `cbor:"3,keyasint,omitzero"`
}

type slowRun struct {
	Suspect party `cbor:"1,keyasint,omitzero"`
	Cost    int64 `cbor:"4,keyasint,omitzero"`
	Excess  int64 `cbor:"3,keyasint,omitzero"`
	Steps   int64 `cbor:"2,keyasint,omitzero"`
	Calm    int   `cbor:"5,keyasint,omitzero"`
}

type call struct {
	ID          string      `cbor:"2,keyasint,omitzero"`
	ResponseID  string      `cbor:"3,keyasint,omitzero"`
	Host        string      `cbor:"4,keyasint,omitzero"`
	Arrival     int64       `cbor:"5,keyasint,omitzero"`
	Began       int64       `cbor:"6,keyasint,omitzero"`
	InputTokens int64       `cbor:"7,keyasint,omitzero"`
	Reported    int64       `cbor:"11,keyasint,omitzero"`
	Side        string      `cbor:"8,keyasint,omitzero"`
	TraceParent string      `cbor:"9,keyasint,omitzero"`
	Attributes  []attribute `cbor:"15,keyasint,omitzero"`
	Outcome     string      `cbor:"10,keyasint,omitzero"`
	Repeated    bool        `cbor:"12,keyasint,omitzero"`
	Choices     []string    `cbor:"14,keyasint,omitzero"`
}

type request struct {
	Serial         uint64      `cbor:"1,keyasint,omitzero"`
	Ref            ids.Ref     `cbor:"2,keyasint,omitzero"`
	ID             string      `cbor:"3,keyasint,omitzero"`
	ResponseID     string      `cbor:"4,keyasint,omitzero"`
	Host           string      `cbor:"5,keyasint,omitzero"`
	PID            int64       `cbor:"6,keyasint,omitzero"`
	Engine         int         `cbor:"7,keyasint,omitzero"`
	ExpectsArrival bool        `cbor:"8,keyasint,omitzero"`
	MayBeProbe     bool        `cbor:"9,keyasint,omitzero"`
	Side           string      `cbor:"10,keyasint,omitzero"`
	Caller         uint64      `cbor:"11,keyasint,omitzero"`
	Attributes     []attribute `cbor:"38,keyasint,omitzero"`
	Began          int64       `cbor:"12,keyasint,omitzero"`
	Seen           int64       `cbor:"13,keyasint,omitzero"`
	Arrival        int64       `cbor:"14,keyasint,omitzero"`
	Queued         int64       `cbor:"15,keyasint,omitzero"`
	Admitted       int64       `cbor:"16,keyasint,omitzero"`
	Ready          int64       `cbor:"17,keyasint,omitzero"`
	Scheduled      int64       `cbor:"18,keyasint,omitzero"`
	FirstToken     int64       `cbor:"19,keyasint,omitzero"`
	LastToken      int64       `cbor:"20,keyasint,omitzero"`
	LastWork       int64       `cbor:"21,keyasint,omitzero"`
	Released       int64       `cbor:"22,keyasint,omitzero"`
	Responded      int64       `cbor:"23,keyasint,omitzero"`
	Final          bool        `cbor:"34,keyasint,omitzero"`
	InputTokens    int64       `cbor:"24,keyasint,omitzero"`
	CachedTokens   int64       `cbor:"25,keyasint,omitzero"`
	Tokens         int64       `cbor:"26,keyasint,omitzero"`
	ExtraTokens    int64       `cbor:"27,keyasint,omitzero"`
	ReportedTokens int64       `cbor:"28,keyasint,omitzero"`
	MinTokens      int64       `cbor:"29,keyasint,omitzero"`
	Steps          int64       `cbor:"30,keyasint,omitzero"`
	Preemptions    int64       `cbor:"31,keyasint,omitzero"`
	Progress       progress    `cbor:"43,keyasint,omitzero"`
	Gaps           gaps        `cbor:"37,keyasint,omitzero"`
	Account        account     `cbor:"46,keyasint,omitzero"`
	TokenGaps      tokenGaps   `cbor:"40,keyasint,omitzero"`
	CostToOthers   int64       `cbor:"32,keyasint,omitzero"`
	Recent         []listing   `cbor:"44,keyasint,omitzero"`
	Details        []detail    `cbor:"41,keyasint,omitzero"`
	Omitted        int64       `cbor:"33,keyasint,omitzero"`
	Deadline       int64       `cbor:"35,keyasint,omitzero"`
	Outcome        string      `cbor:"36,keyasint,omitzero"`
}

type progress struct {
	Turn            int64  `cbor:"1,keyasint,omitzero"`
	Computed        int64  `cbor:"2,keyasint,omitzero"`
	Scheduled       int64  `cbor:"3,keyasint,omitzero"`
	Context         int64  `cbor:"4,keyasint,omitzero"`
	Position        int64  `cbor:"5,keyasint,omitzero"`
	Furthest        int64  `cbor:"6,keyasint,omitzero"`
	Running         bool   `cbor:"7,keyasint,omitzero"`
	SatOut          *delay `cbor:"-"`
	EarlyDeliveries int64  `cbor:"13,keyasint,omitzero"`
	Admitted        int64  `cbor:"8,keyasint,omitzero"`
	Recomputing     bool   `cbor:"10,keyasint,omitzero"`
	PreemptedAt     int64  `cbor:"9,keyasint,omitzero"`
	Yields          int64  `cbor:"11,keyasint,omitzero"`
	Deliveries      int64  `cbor:"12,keyasint,omitzero"`
	Drafted         bool   `cbor:"14,keyasint,omitzero"`
	Overlapped      bool   `cbor:"15,keyasint,omitzero"`
	BeganDecoding   bool   `cbor:"16,keyasint,omitzero"`
}

type gaps struct {
	Partial  bool `cbor:"1,keyasint,omitzero"`
	Steps    bool `cbor:"2,keyasint,omitzero"`
	Tail     bool `cbor:"3,keyasint,omitzero"`
	LastCut  bool `cbor:"4,keyasint,omitzero"`
	Response bool `cbor:"5,keyasint,omitzero"`
}

type account struct {
	Prefill      int64     `cbor:"1,keyasint,omitzero"`
	Decode       int64     `cbor:"2,keyasint,omitzero"`
	Shared       int64     `cbor:"3,keyasint,omitzero"`
	Recompute    int64     `cbor:"4,keyasint,omitzero"`
	Interference int64     `cbor:"5,keyasint,omitzero"`
	Slow         int64     `cbor:"6,keyasint,omitzero"`
	Preempted    int64     `cbor:"7,keyasint,omitzero"`
	Unrecorded   int64     `cbor:"8,keyasint,omitzero"`
	Culprits     []culprit `cbor:"9,keyasint,omitzero"`
	Stall        *detail   `cbor:"10,keyasint,omitzero"`
}

type culprit struct {
	Party  party `cbor:"1,keyasint,omitzero"`
	Amount int64 `cbor:"2,keyasint,omitzero"`
}

type tokenGaps struct {
	Longest int64    `cbor:"1,keyasint,omitzero"`
	Buckets []uint64 `cbor:"2,keyasint,omitzero"`
}

type listing struct {
	Step        ids.Ref `cbor:"1,keyasint,omitzero"`
	Prefill     bool    `cbor:"2,keyasint,omitzero"`
	Scheduled   int64   `cbor:"3,keyasint,omitzero"`
	Began       int64   `cbor:"5,keyasint,omitzero"`
	PreemptedAt int64   `cbor:"6,keyasint,omitzero"`
	Yield       int64   `cbor:"7,keyasint,omitzero"`
	Tokens      int64   `cbor:"8,keyasint,omitzero"`
	Start       int64   `cbor:"10,keyasint,omitzero"`
	End         int64   `cbor:"11,keyasint,omitzero"`
	Closed      bool    `cbor:"9,keyasint,omitzero"`
	AfterGap    bool    `cbor:"12,keyasint,omitzero"`
	Joins       bool    `cbor:"13,keyasint,omitzero"`
	Unsplit     bool    `cbor:"14,keyasint,omitzero"`
	Redone      int64   `cbor:"4,keyasint,omitzero"`
	Delay       *delay  `cbor:"15,keyasint,omitzero"`
}

type delay struct {
	Prefill      int64   `cbor:"1,keyasint,omitzero"`
	Slow         int64   `cbor:"2,keyasint,omitzero"`
	SatOut       int64   `cbor:"3,keyasint,omitzero"`
	SlowSchedule int64   `cbor:"4,keyasint,omitzero"`
	Culprit      party   `cbor:"5,keyasint,omitzero"`
	Blame        int64   `cbor:"6,keyasint,omitzero"`
	Where        ids.Ref `cbor:"7,keyasint,omitzero"`
}

type detail struct {
	Kind    uint8   `cbor:"1,keyasint,omitzero"`
	Start   int64   `cbor:"2,keyasint,omitzero"`
	End     int64   `cbor:"3,keyasint,omitzero"`
	Step    ids.Ref `cbor:"4,keyasint,omitzero"`
	Tokens  int64   `cbor:"5,keyasint,omitzero"`
	Cause   string  `cbor:"6,keyasint,omitzero"`
	Culprit party   `cbor:"7,keyasint,omitzero"`
	Steps   int64   `cbor:"8,keyasint,omitzero"`
	Delay   int64   `cbor:"9,keyasint,omitzero"`
}
