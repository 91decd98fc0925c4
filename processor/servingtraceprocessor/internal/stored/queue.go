package stored

// Ledger holds the running totals of a process's queue.
type Ledger struct {
	Host     string        `cbor:"1,keyasint,omitzero"`
	PID      int64         `cbor:"2,keyasint,omitzero"`
	Limits   Limits        `cbor:"3,keyasint,omitzero"`
	Groups   []HolderTotal `cbor:"5,keyasint,omitzero"`
	Requests []HolderTotal `cbor:"6,keyasint,omitzero"`
	LedgerFacts
}

// LedgerFacts is part of a Ledger.
type LedgerFacts struct {
	Scheduler     int      `cbor:"7,keyasint,omitzero"`
	Shared        bool     `cbor:"8,keyasint,omitzero"`
	LastEnd       int64    `cbor:"9,keyasint,omitzero"`
	Waiting       int64    `cbor:"10,keyasint,omitzero"`
	WaitingTokens int64    `cbor:"11,keyasint,omitzero"`
	Held          [5]int64 `cbor:"12,keyasint,omitzero"`
	FirstGroup    string   `cbor:"13,keyasint,omitzero"`
	SeveralGroups bool     `cbor:"14,keyasint,omitzero"`
}

// Limits is what a scheduler's steps have shown of its settings.
type Limits struct {
	MostRunning        int64 `cbor:"1,keyasint,omitzero"`
	MostTokens         int64 `cbor:"2,keyasint,omitzero"`
	StepsAtMostRunning int64 `cbor:"3,keyasint,omitzero"`
	StepsAtMostTokens  int64 `cbor:"4,keyasint,omitzero"`
}

// QueueEntry is a request that has just been put in the queue.
type QueueEntry struct {
	Serial uint64 `cbor:"1,keyasint,omitzero"`
	At     int64  `cbor:"2,keyasint,omitzero"`
	First  bool   `cbor:"3,keyasint,omitzero"`
}

// HolderTotal says for how long a request, tenant or model has kept a queue waiting.
type HolderTotal struct {
	Serial      uint64 `cbor:"1,keyasint,omitzero"`
	Name        string `cbor:"2,keyasint,omitzero"`
	Total       int64  `cbor:"3,keyasint,omitzero"`
	Inherited   int64  `cbor:"4,keyasint,omitzero"`
	LastNotable int64  `cbor:"5,keyasint,omitzero"`
}

// QueueNote holds a Ledger's totals as a waiting request found them.
type QueueNote struct {
	Held       [5]int64 `cbor:"1,keyasint,omitzero"`
	Groups     []int64  `cbor:"2,keyasint,omitzero"`
	Requests   []int64  `cbor:"3,keyasint,omitzero"`
	Tokens     int64    `cbor:"4,keyasint,omitzero"`
	First      bool     `cbor:"5,keyasint,omitzero"`
	BeforePass int64    `cbor:"6,keyasint,omitzero"`
}

// QueueWait is a requests.QueueWait.
type QueueWait struct {
	Cause     string  `cbor:"1,keyasint,omitzero"`
	Limit     int64   `cbor:"2,keyasint,omitzero"`
	HeldBy    string  `cbor:"3,keyasint,omitzero"`
	HeldShare float64 `cbor:"4,keyasint,omitzero"`
}
