package format2

import (
	"time"

	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/ids"
)

// These types are frozen. Gob matches their fields by name, so a renamed field would open empty.
//
// A field's tag is the number of its successor in package stored. A field tagged "-"
// is moved by Migrate itself, unless a comment says that it has no successor.

// Instance is a whole record of format 2.
type Instance struct {
	Source       struct{ Shift int64 } `cbor:"-"`
	Named        bool                  `cbor:"2,keyasint,omitzero"`
	Senders      map[string]*sender    `cbor:"3,keyasint,omitzero"`
	Resources    map[string][]byte     `cbor:"5,keyasint,omitzero"`
	Pending      queue                 `cbor:"-"`
	Clock        int64                 `cbor:"6,keyasint,omitzero"`
	NextSweep    int64                 `cbor:"7,keyasint,omitzero"`
	Gathering    time.Duration         `cbor:"4,keyasint,omitzero"`
	Engines      []*engineState        `cbor:"-"`
	Workers      map[worker]int        `cbor:"-"`
	ReplyThreads map[int64]int         `cbor:"10,keyasint,omitzero"`
	Requests     tracker               `cbor:"13,keyasint,omitzero"`
}

type sender struct {
	Sequence  int64         `cbor:"1,keyasint,omitzero"`
	Watermark int64         `cbor:"2,keyasint,omitzero"`
	Shared    bool          `cbor:"3,keyasint,omitzero"`
	Silence   time.Duration `cbor:"4,keyasint,omitzero"`
}

type process struct {
	Host   string `cbor:"1,keyasint,omitzero"`
	PID    int64  `cbor:"2,keyasint,omitzero"`
	Parent int64  `cbor:"3,keyasint,omitzero"`
	Rank   string `cbor:"4,keyasint,omitzero"`
	Side   string `cbor:"5,keyasint,omitzero"`
}

type worker struct {
	PID  int64  `cbor:"1,keyasint,omitzero"`
	Host string `cbor:"2,keyasint,omitzero"`
}

type reading struct {
	Figure uint8   `cbor:"1,keyasint,omitzero"`
	Value  float64 `cbor:"2,keyasint,omitzero"`
}

type attribute struct {
	Key   string `cbor:"1,keyasint,omitzero"`
	Value any    `cbor:"2,keyasint,omitzero"`
}

type party struct {
	Serial uint64  `cbor:"1,keyasint,omitzero"`
	ID     string  `cbor:"2,keyasint,omitzero"`
	Ref    ids.Ref `cbor:"3,keyasint,omitzero"`
}

// engineState's AwaitsRemote has no successor: it always equalled the instance's Named.
type engineState struct {
	Process      process        `cbor:"2,keyasint,omitzero"`
	Thread       int64          `cbor:"3,keyasint,omitzero"`
	Rank         string         `cbor:"4,keyasint,omitzero"`
	Open         []*step        `cbor:"5,keyasint,omitzero"`
	Load         []reading      `cbor:"6,keyasint,omitzero"`
	Loose        []stage        `cbor:"7,keyasint,omitzero"`
	Remote       []remoteWorker `cbor:"8,keyasint,omitzero"`
	AwaitsRemote bool           `cbor:"-"`
	Baseline     baseline       `cbor:"12,keyasint,omitzero"`
	LastEnd      int64          `cbor:"14,keyasint,omitzero"`
	Samples      bool           `cbor:"19,keyasint,omitzero"`
	SamplesApart int64          `cbor:"20,keyasint,omitzero"`
	LastHeavyEnd int64          `cbor:"16,keyasint,omitzero"`
	LastCut      bool           `cbor:"15,keyasint,omitzero"`
	Heard        int64          `cbor:"17,keyasint,omitzero"`
	HandsOver    bool           `cbor:"-"`
	HasWorkers   bool           `cbor:"18,keyasint,omitzero"`
	RepliesEarly bool           `cbor:"21,keyasint,omitzero"`
	Reporter     worker         `cbor:"11,keyasint,omitzero"`
}

// step's Start, End and Verdict have no successor: they were set only once it had left the state.
type step struct {
	Ref           ids.Ref     `cbor:"1,keyasint,omitzero"`
	ScheduleStart int64       `cbor:"10,keyasint,omitzero"`
	ScheduleEnd   int64       `cbor:"11,keyasint,omitzero"`
	HandOver      int64       `cbor:"12,keyasint,omitzero"`
	Returned      int64       `cbor:"13,keyasint,omitzero"`
	HandedOver    bool        `cbor:"14,keyasint,omitzero"`
	Replied       int64       `cbor:"15,keyasint,omitzero"`
	Start         int64       `cbor:"-"`
	End           int64       `cbor:"-"`
	Overlapped    bool        `cbor:"17,keyasint,omitzero"`
	Lead          string      `cbor:"21,keyasint,omitzero"`
	LeadTurn      int64       `cbor:"22,keyasint,omitzero"`
	Shape         shape       `cbor:"2,keyasint,omitzero"`
	Members       []uint64    `cbor:"3,keyasint,omitzero"`
	Linked        []ids.Ref   `cbor:"4,keyasint,omitzero"`
	Verdict       verdict     `cbor:"-"`
	Load          []reading   `cbor:"5,keyasint,omitzero"`
	Rank          string      `cbor:"23,keyasint,omitzero"`
	Profile       []attribute `cbor:"7,keyasint,omitzero"`
	Stages        []stage     `cbor:"8,keyasint,omitzero"`
	OmittedStages int         `cbor:"24,keyasint,omitzero"`
	Runs          []run       `cbor:"9,keyasint,omitzero"`
	Sampled       int64       `cbor:"16,keyasint,omitzero"`
	NotBefore     int64       `cbor:"18,keyasint,omitzero"`
	Interrupted   int64       `cbor:"19,keyasint,omitzero"`
	Activity      int64       `cbor:"20,keyasint,omitzero"`
}

type verdict struct {
	Judged                  bool
	Expected                int64
	Slow                    bool
	Excess, ScheduleExcess  int64
	SlowStage               string
	SlowWorker, PrefillCost int64
	Unsplit                 bool
	Suspect                 party
}

type shape struct {
	Requests         int64 `cbor:"1,keyasint,omitzero"`
	PrefillRequests  int64 `cbor:"2,keyasint,omitzero"`
	Tokens           int64 `cbor:"3,keyasint,omitzero"`
	PrefillTokens    int64 `cbor:"4,keyasint,omitzero"`
	DecodeContext    int64 `cbor:"5,keyasint,omitzero"`
	PrefillContext   int64 `cbor:"6,keyasint,omitzero"`
	PrefillAttention int64 `cbor:"7,keyasint,omitzero"`
	ContextUnknown   bool  `cbor:"8,keyasint,omitzero"`
	Stranger         bool  `cbor:"9,keyasint,omitzero"`
}

type stage struct {
	Name       string      `cbor:"1,keyasint,omitzero"`
	Role       uint8       `cbor:"2,keyasint,omitzero"`
	Start      int64       `cbor:"3,keyasint,omitzero"`
	End        int64       `cbor:"4,keyasint,omitzero"`
	Worker     worker      `cbor:"5,keyasint,omitzero"`
	Attributes []attribute `cbor:"6,keyasint,omitzero"`
}

type run struct {
	Worker       worker `cbor:"1,keyasint,omitzero"`
	Thread       int64  `cbor:"2,keyasint,omitzero"`
	ForwardStart int64  `cbor:"3,keyasint,omitzero"`
	ForwardEnd   int64  `cbor:"4,keyasint,omitzero"`
	SampleStart  int64  `cbor:"5,keyasint,omitzero"`
	Done         int64  `cbor:"6,keyasint,omitzero"`
}

type remoteWorker struct {
	Worker worker        `cbor:"1,keyasint,omitzero"`
	Stages []remoteStage `cbor:"2,keyasint,omitzero"`
}

type remoteStage struct {
	Stage    stage  `cbor:"1,keyasint,omitzero"`
	Lead     string `cbor:"2,keyasint,omitzero"`
	Requests int64  `cbor:"3,keyasint,omitzero"`
}

type baseline struct {
	Cells  []*cell `cbor:"1,keyasint,omitzero"`
	Steps  int64   `cbor:"2,keyasint,omitzero"`
	Streak int     `cbor:"3,keyasint,omitzero"`
}

type cell struct {
	Key        [4]int16   `cbor:"1,keyasint,omitzero"`
	Durations  []float32  `cbor:"2,keyasint,omitzero"`
	Median     float64    `cbor:"3,keyasint,omitzero"`
	Spread     float64    `cbor:"4,keyasint,omitzero"`
	Shape      [4]float64 `cbor:"5,keyasint,omitzero"`
	Stages     [5]float64 `cbor:"6,keyasint,omitzero"`
	Updated    int64      `cbor:"7,keyasint,omitzero"`
	Streak     int        `cbor:"8,keyasint,omitzero"`
	Decodes    bool       `cbor:"9,keyasint,omitzero"`
	Relearning bool       `cbor:"10,keyasint,omitzero"`
}
