// Package stored holds the types in which the processor saves an instance.
//
// A field is stored under the number in its tag. Never change a number or what it means; to
// add a field, take a new number. The fields of an embedded type count as the outer type's.
// Each type's namesake in the working code says what the fields mean. Where the two have the
// same fields, they are converted directly, and the compiler then keeps them in step.
package stored

import (
	"strconv"
	"strings"
	"time"

	"github.com/servingtrace/servingtrace/internal/state"
)

// InstancePart is the name of the part that holds an Instance. Every checkpoint writes it.
const InstancePart = "instance"

// CutOffPart is the name of the part that holds a CutOff, once there has been one.
const CutOffPart = "cut-off"

// CutOff lists the requests that went out at a step of the clock.
type CutOff struct {
	Beginnings map[string]uint8 `cbor:"1,keyasint,omitzero"`
	Until      int64            `cbor:"2,keyasint,omitzero"`
	Stepping   bool             `cbor:"3,keyasint,omitzero"`
}

// PartKind says what one of the numbered parts of an instance's record holds.
type PartKind string

const (
	// SchedulerPart holds a Scheduler, and is numbered by its id.
	SchedulerPart PartKind = "scheduler/"
	// RequestsPart holds a list of Request, and CallsPart a list of Call. They are numbered by PageOf.
	RequestsPart PartKind = "requests/"
	// CallsPart is described with RequestsPart.
	CallsPart PartKind = "calls/"
	// PendingPart holds the Events that one batch left ahead of the watermark.
	PendingPart PartKind = "pending/"
	// JournalPart holds a Batch that came after the other parts were written.
	JournalPart PartKind = "journal/"
)

// PageSize is how many consecutive serial numbers share a part. Requests that came at about
// one time mostly wait and run together, so a part is seldom written for the sake of a few.
const PageSize = 32

// PageOf returns the number of the part that holds a request or a call.
func PageOf(serial uint64) uint64 { return serial / PageSize }

// Name returns the name of a part.
func (k PartKind) Name(number uint64) string { return string(k) + strconv.FormatUint(number, 10) }

// Decode returns a record's parts of one kind, in no order.
func Decode[T any](record state.Record, kind PartKind) (values []T, err error) {
	for name, part := range record {
		if !strings.HasPrefix(name, string(kind)) {
			continue
		}
		var value T
		if err := part.Decode(&value); err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, nil
}

// Instance is all that is small, or that changes with every batch.
type Instance struct {
	Shift           int64             `cbor:"1,keyasint,omitzero"`
	Named           bool              `cbor:"2,keyasint,omitzero"`
	Senders         map[string]Sender `cbor:"3,keyasint,omitzero"`
	Gathering       time.Duration     `cbor:"4,keyasint,omitzero"`
	Resources       map[string][]byte `cbor:"5,keyasint,omitzero"`
	Clock           int64             `cbor:"6,keyasint,omitzero"`
	NextSweep       int64             `cbor:"7,keyasint,omitzero"`
	NextSchedulerID int               `cbor:"8,keyasint,omitzero"`
	Workers         []WorkerRoute     `cbor:"9,keyasint,omitzero"`
	ReplyThreads    map[int64]int     `cbor:"10,keyasint,omitzero"`
	LastPendingID   uint64            `cbor:"11,keyasint,omitzero"`
	// Applied says how many of the events in a PendingPart have been applied since it was written.
	Applied map[uint64]int `cbor:"12,keyasint,omitzero"`
	Tracker Tracker        `cbor:"13,keyasint,omitzero"`
}

// Sender is how far a receiver has come.
type Sender struct {
	Sequence  int64         `cbor:"1,keyasint,omitzero"`
	Watermark int64         `cbor:"2,keyasint,omitzero"`
	Shared    bool          `cbor:"3,keyasint,omitzero"`
	Silence   time.Duration `cbor:"4,keyasint,omitzero"`
	Receiver  string        `cbor:"5,keyasint,omitzero"`
	Rereading string        `cbor:"6,keyasint,omitzero"`
}

// WorkerRoute says which scheduler a worker belongs to.
type WorkerRoute struct {
	Worker    Worker `cbor:"1,keyasint,omitzero"`
	Scheduler int    `cbor:"2,keyasint,omitzero"`
}

// Each returns what convert makes of each item.
func Each[From, To any](items []From, convert func(From) To) []To {
	if len(items) == 0 {
		return nil
	}
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// Optional returns what convert makes of an item, or nil if there is none.
func Optional[From, To any](item *From, convert func(From) To) *To {
	if item == nil {
		return nil
	}
	return new(convert(*item))
}
