package stored

import "github.com/servingtrace/servingtrace/internal/kernel"

// RanksPart is the name of the part that holds Ranks, once a worker has told of experts or operators.
const RanksPart = "ranks"

// Ranks is a ranks.Tracker.
type Ranks struct {
	NextSweep int64  `cbor:"1,keyasint,omitzero"`
	Ranks     []Rank `cbor:"2,keyasint,omitzero"`
}

// Rank is a ranks.Rank.
type Rank struct {
	Process     Process     `cbor:"1,keyasint,omitzero"`
	Number      int64       `cbor:"2,keyasint,omitzero"`
	Device      int64       `cbor:"3,keyasint,omitzero"`
	LastHeard   int64       `cbor:"4,keyasint,omitzero"`
	Counters    []Counter   `cbor:"5,keyasint,omitzero"`
	Held        []TotalsRow `cbor:"6,keyasint,omitzero"`
	Passes      int64       `cbor:"7,keyasint,omitzero"`
	Lead        string      `cbor:"8,keyasint,omitzero"`
	Repeats     int64       `cbor:"9,keyasint,omitzero"`
	Kernels     []Kernel    `cbor:"10,keyasint,omitzero"`
	LostThrough int64       `cbor:"11,keyasint,omitzero"`
	PassStart   int64       `cbor:"12,keyasint,omitzero"`
	PassEnd     int64       `cbor:"13,keyasint,omitzero"`
}

// Counter is one of a rank's two counters of tokens.
type Counter struct {
	At          int64   `cbor:"1,keyasint,omitzero"`
	Layers      int     `cbor:"2,keyasint,omitzero"`
	Totals      []int64 `cbor:"3,keyasint,omitzero"`
	Zeroed      bool    `cbor:"4,keyasint,omitzero"`
	Rise        int64   `cbor:"5,keyasint,omitzero"`
	Rows        int64   `cbor:"6,keyasint,omitzero"`
	Tokens      int64   `cbor:"7,keyasint,omitzero"`
	Latest      bool    `cbor:"8,keyasint,omitzero"`
	Interrupted bool    `cbor:"9,keyasint,omitzero"`
}

// TotalsRow is a row of running totals that waits for later ones.
type TotalsRow struct {
	At     int64   `cbor:"1,keyasint,omitzero"`
	Layers int     `cbor:"2,keyasint,omitzero"`
	Totals []int64 `cbor:"3,keyasint,omitzero"`
	Passes int64   `cbor:"4,keyasint,omitzero"`
}

// Kernel waits for its step.
type Kernel struct {
	Start int64             `cbor:"1,keyasint,omitzero"`
	End   int64             `cbor:"2,keyasint,omitzero"`
	Kind  kernel.Kind       `cbor:"3,keyasint,omitzero"`
	Part  kernel.ExpertPart `cbor:"4,keyasint,omitzero"`
}

// Table is an event.Table.
type Table struct {
	Rank   int64  `cbor:"1,keyasint,omitzero"`
	Layers int64  `cbor:"2,keyasint,omitzero"`
	Cells  []byte `cbor:"3,keyasint,omitzero"`
}
