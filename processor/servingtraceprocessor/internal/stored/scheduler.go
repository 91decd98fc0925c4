package stored

import (
	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/ids"
)

// Scheduler is a steps.Scheduler.
type Scheduler struct {
	ID         int            `cbor:"1,keyasint,omitzero"`
	Process    Process        `cbor:"2,keyasint,omitzero"`
	Thread     int64          `cbor:"3,keyasint,omitzero"`
	Rank       string         `cbor:"4,keyasint,omitzero"`
	Open       []Step         `cbor:"5,keyasint,omitzero"`
	Load       Values         `cbor:"6,keyasint,omitzero"`
	Unplaced   []Stage        `cbor:"7,keyasint,omitzero"`
	Remote     []RemoteWorker `cbor:"8,keyasint,omitzero"`
	SilenceAt  int64          `cbor:"9,keyasint,omitzero"`
	Held       Events         `cbor:"10,keyasint,omitzero"`
	Reporter   Worker         `cbor:"11,keyasint,omitzero"`
	Baseline   Baseline       `cbor:"12,keyasint,omitzero"`
	LastUsed   int64          `cbor:"13,keyasint,omitzero"`
	BeforeCall Events         `cbor:"43,keyasint,omitzero"`
	StepTime   []byte         `cbor:"150,keyasint,omitzero"`
	SchedulerHistory
	Observed
}

// SchedulerHistory is part of a Scheduler.
type SchedulerHistory struct {
	LastEnd          int64 `cbor:"14,keyasint,omitzero"`
	LastEndUnknown   bool  `cbor:"15,keyasint,omitzero"`
	LastHeavyEnd     int64 `cbor:"16,keyasint,omitzero"`
	LastHeard        int64 `cbor:"17,keyasint,omitzero"`
	LastEndUncertain bool  `cbor:"31,keyasint,omitzero"`
	LastOverrun      int64 `cbor:"32,keyasint,omitzero"`
	JustQueued       bool  `cbor:"181,keyasint,omitzero"`
}

// Observed is part of a Scheduler.
type Observed struct {
	HasWorkers        bool  `cbor:"18,keyasint,omitzero"`
	WorkersSample     bool  `cbor:"19,keyasint,omitzero"`
	SamplingAfterCall int64 `cbor:"20,keyasint,omitzero"`
	RepliesEarly      bool  `cbor:"21,keyasint,omitzero"`
	Pipelined         bool  `cbor:"33,keyasint,omitzero"`
	RecordsPasses     bool  `cbor:"40,keyasint,omitzero"`
	RecordsReleases   bool  `cbor:"41,keyasint,omitzero"`
	MissesReleases    bool  `cbor:"42,keyasint,omitzero"`
	ResultsInDoubt    bool  `cbor:"180,keyasint,omitzero"`
}

// Step is an open steps.Step.
type Step struct {
	Ref      ids.Ref     `cbor:"1,keyasint,omitzero"`
	Shape    Shape       `cbor:"2,keyasint,omitzero"`
	Members  []uint64    `cbor:"3,keyasint,omitzero"`
	Linked   []ids.Ref   `cbor:"4,keyasint,omitzero"`
	Load     Values      `cbor:"5,keyasint,omitzero"`
	Measured Values      `cbor:"6,keyasint,omitzero"`
	Profile  Attributes  `cbor:"7,keyasint,omitzero"`
	Stages   []Stage     `cbor:"8,keyasint,omitzero"`
	Runs     []WorkerRun `cbor:"9,keyasint,omitzero"`
	Course
}

// Course is part of a Step.
type Course struct {
	ScheduleStart    int64      `cbor:"10,keyasint,omitzero"`
	ScheduleEnd      int64      `cbor:"11,keyasint,omitzero"`
	HandOver         int64      `cbor:"12,keyasint,omitzero"`
	Returned         int64      `cbor:"13,keyasint,omitzero"`
	HandedOver       bool       `cbor:"14,keyasint,omitzero"`
	Replied          int64      `cbor:"15,keyasint,omitzero"`
	Sampled          int64      `cbor:"16,keyasint,omitzero"`
	Overlapped       bool       `cbor:"17,keyasint,omitzero"`
	NotBefore        int64      `cbor:"18,keyasint,omitzero"`
	PausedAt         int64      `cbor:"19,keyasint,omitzero"`
	LastEvent        int64      `cbor:"20,keyasint,omitzero"`
	FirstID          string     `cbor:"21,keyasint,omitzero"`
	FirstProgress    int64      `cbor:"22,keyasint,omitzero"`
	Rank             string     `cbor:"23,keyasint,omitzero"`
	OmittedStages    int        `cbor:"24,keyasint,omitzero"`
	OnlyCalls        bool       `cbor:"40,keyasint,omitzero"`
	StartsWithWorker bool       `cbor:"41,keyasint,omitzero"`
	ListedWork       event.Work `cbor:"180,keyasint,omitzero"`
}

// Shape is a steps.Shape.
type Shape struct {
	Requests         int64 `cbor:"1,keyasint,omitzero"`
	PrefillRequests  int64 `cbor:"2,keyasint,omitzero"`
	Tokens           int64 `cbor:"3,keyasint,omitzero"`
	PrefillTokens    int64 `cbor:"4,keyasint,omitzero"`
	DecodeContext    int64 `cbor:"5,keyasint,omitzero"`
	PrefillContext   int64 `cbor:"6,keyasint,omitzero"`
	PrefillAttention int64 `cbor:"7,keyasint,omitzero"`
	ContextUnknown   bool  `cbor:"8,keyasint,omitzero"`
	HasUnknownJoiner bool  `cbor:"9,keyasint,omitzero"`
}

// Worker is a steps.Worker.
type Worker struct {
	PID  int64  `cbor:"1,keyasint,omitzero"`
	Host string `cbor:"2,keyasint,omitzero"`
}

// Stage is a steps.Stage.
type Stage struct {
	Name       string     `cbor:"1,keyasint,omitzero"`
	Role       event.Role `cbor:"2,keyasint,omitzero"`
	Start      int64      `cbor:"3,keyasint,omitzero"`
	End        int64      `cbor:"4,keyasint,omitzero"`
	Worker     Worker     `cbor:"5,keyasint,omitzero"`
	Attributes Attributes `cbor:"6,keyasint,omitzero"`
}

// WorkerRun is one worker's part in a Step.
type WorkerRun struct {
	Worker       Worker `cbor:"1,keyasint,omitzero"`
	Thread       int64  `cbor:"2,keyasint,omitzero"`
	ForwardStart int64  `cbor:"3,keyasint,omitzero"`
	ForwardEnd   int64  `cbor:"4,keyasint,omitzero"`
	SampleStart  int64  `cbor:"5,keyasint,omitzero"`
	Done         int64  `cbor:"6,keyasint,omitzero"`
}

// RemoteWorker is a worker on another host, with its stages that wait for their steps.
type RemoteWorker struct {
	Worker Worker        `cbor:"1,keyasint,omitzero"`
	Stages []RemoteStage `cbor:"2,keyasint,omitzero"`
}

// RemoteStage is one of those.
type RemoteStage struct {
	Stage    Stage  `cbor:"1,keyasint,omitzero"`
	FirstID  string `cbor:"2,keyasint,omitzero"`
	Requests int64  `cbor:"3,keyasint,omitzero"`
}

// Baseline is a baseline.Baseline.
type Baseline struct {
	Cells      []Cell `cbor:"1,keyasint,omitzero"`
	Steps      int64  `cbor:"2,keyasint,omitzero"`
	SlowStreak int    `cbor:"3,keyasint,omitzero"`
}

// Cell is what a Baseline knows of like shapes.
type Cell struct {
	Key        [4]int16   `cbor:"1,keyasint,omitzero"`
	Durations  []float32  `cbor:"2,keyasint,omitzero"`
	Median     float64    `cbor:"3,keyasint,omitzero"`
	Spread     float64    `cbor:"4,keyasint,omitzero"`
	Sizes      [4]float64 `cbor:"5,keyasint,omitzero"`
	Stages     [5]float64 `cbor:"6,keyasint,omitzero"`
	Updated    int64      `cbor:"7,keyasint,omitzero"`
	SlowStreak int        `cbor:"8,keyasint,omitzero"`
	Decodes    bool       `cbor:"9,keyasint,omitzero"`
	Relearning bool       `cbor:"10,keyasint,omitzero"`
}
