package stored

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/servingtrace/servingtrace/internal/engine"
	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/state"
)

// Pending is the content of a PendingPart.
type Pending struct {
	ID     uint64 `cbor:"1,keyasint,omitzero"`
	Events Events `cbor:"2,keyasint,omitzero"`
}

// Batch is an event.Batch that has been applied.
type Batch struct {
	// Number counts the batches since the checkpoint, from zero.
	Number    uint64 `cbor:"1,keyasint,omitzero"`
	Sender    string `cbor:"2,keyasint,omitzero"`
	Sequence  int64  `cbor:"3,keyasint,omitzero"`
	Watermark int64  `cbor:"4,keyasint,omitzero"`
	Receiver  string `cbor:"5,keyasint,omitzero"`
	Rereading string `cbor:"6,keyasint,omitzero"`
	// Resource is OTLP.
	Resource []byte `cbor:"7,keyasint,omitzero"`
	Events   Events `cbor:"8,keyasint,omitzero"`
	// Spans is how many it completed.
	Spans int `cbor:"9,keyasint,omitzero"`
}

// Events is a list of events. Each process is in it once, and so is what a process's member lists share.
type Events struct {
	Events    []Event   `cbor:"1,keyasint,omitzero"`
	Processes []Process `cbor:"2,keyasint,omitzero"`
	// IDTables holds the IDs of the events' member lists.
	IDTables [][]byte `cbor:"3,keyasint,omitzero"`
}

// Event is an event.Event.
type Event struct {
	Kind  event.Kind `cbor:"1,keyasint,omitzero"`
	Role  event.Role `cbor:"2,keyasint,omitzero"`
	Start int64      `cbor:"3,keyasint,omitzero"`
	End   int64      `cbor:"4,keyasint,omitzero"`
	// Process is an index of Events.Processes.
	Process int      `cbor:"5,keyasint,omitzero"`
	Thread  int64    `cbor:"6,keyasint,omitzero"`
	Name    string   `cbor:"7,keyasint,omitzero"`
	Members *Members `cbor:"8,keyasint,omitzero"`
	Values  Values   `cbor:"9,keyasint,omitzero"`
	Details *Details `cbor:"10,keyasint,omitzero"`
}

// Members is an event.Members.
type Members struct {
	// IDTable is an index of Events.IDTables.
	IDTable int `cbor:"1,keyasint,omitzero"`
	// Entries is empty if they are those of the process's list before.
	Entries []byte `cbor:"2,keyasint,omitzero"`
	Bias    int64  `cbor:"3,keyasint,omitzero"`
}

// Process is an event.Process.
type Process struct {
	Host   string `cbor:"1,keyasint,omitzero"`
	PID    int64  `cbor:"2,keyasint,omitzero"`
	Parent int64  `cbor:"3,keyasint,omitzero"`
	Rank   string `cbor:"4,keyasint,omitzero"`
	Side   string `cbor:"5,keyasint,omitzero"`
	Traits Traits `cbor:"6,keyasint,omitzero"`
}

// Traits is an event.Traits.
type Traits struct {
	StepEnd           event.StepEnd      `cbor:"1,keyasint,omitzero"`
	MemberCounts      event.MemberCounts `cbor:"2,keyasint,omitzero"`
	ShortestPause     time.Duration      `cbor:"3,keyasint,omitzero"`
	RepeatsArrivals   bool               `cbor:"4,keyasint,omitzero"`
	MaxListedIDLength int                `cbor:"5,keyasint,omitzero"`
	RecordsYields     bool               `cbor:"20,keyasint,omitzero"`
	UnmarkedEnds      bool               `cbor:"180,keyasint,omitzero"`
	Requeues          bool               `cbor:"181,keyasint,omitzero"`
	RanksRepeat       bool               `cbor:"182,keyasint,omitzero"`
}

// Details is an event.Details.
type Details struct {
	RequestID
	ResponseID  string     `cbor:"4,keyasint,omitzero"`
	MayBeProbe  bool       `cbor:"5,keyasint,omitzero"`
	Side        string     `cbor:"6,keyasint,omitzero"`
	Rank        string     `cbor:"7,keyasint,omitzero"`
	Outcome     string     `cbor:"8,keyasint,omitzero"`
	TraceParent string     `cbor:"9,keyasint,omitzero"`
	Attributes  Attributes `cbor:"10,keyasint,omitzero"`
	Profile     Profile    `cbor:"11,keyasint,omitzero"`
	Table       Table      `cbor:"40,keyasint,omitzero"`
}

// RequestID is an engine.RequestID.
type RequestID struct {
	FrontEndIDs []string `cbor:"1,keyasint,omitzero"`
	CallID      string   `cbor:"2,keyasint,omitzero"`
	ViaFrontEnd bool     `cbor:"3,keyasint,omitzero"`
}

// Profile is an event.Profile.
type Profile struct {
	Phase         string `cbor:"1,keyasint,omitzero"`
	PhaseInferred bool   `cbor:"2,keyasint,omitzero"`
	ExecuteStart  int64  `cbor:"3,keyasint,omitzero"`
	ExecuteEnd    int64  `cbor:"4,keyasint,omitzero"`
	ScheduleStart int64  `cbor:"5,keyasint,omitzero"`
	ScheduleEnd   int64  `cbor:"6,keyasint,omitzero"`
	SampleStart   int64  `cbor:"7,keyasint,omitzero"`
	SampleEnd     int64  `cbor:"8,keyasint,omitzero"`
}

// Attributes is a list of event.Attribute.
type Attributes []Attribute

// Attribute is an event.Attribute.
type Attribute struct {
	Key   string `cbor:"1,keyasint,omitzero"`
	Value any    `cbor:"2,keyasint,omitzero"`
}

// Values is a measure.Values.
type Values []Value

// Value is a measure.Value.
type Value struct {
	ID     measure.ID `cbor:"1,keyasint,omitzero"`
	Number float64    `cbor:"2,keyasint,omitzero"`
}

// NewAttributes returns attributes as they are stored.
func NewAttributes(attributes []event.Attribute) Attributes {
	return Each(attributes, func(a event.Attribute) Attribute { return Attribute(a) })
}

// Restore returns the working form.
func (a Attributes) Restore() []event.Attribute {
	return Each(a, func(a Attribute) event.Attribute { return event.Attribute(a) })
}

// NewValues returns values as they are stored.
func NewValues(values measure.Values) Values {
	return Each(values, func(v measure.Value) Value { return Value(v) })
}

// Restore returns the working form.
func (v Values) Restore() measure.Values {
	return Each(v, func(v Value) measure.Value { return measure.Value(v) })
}

// NewProcess returns a process as it is stored.
func NewProcess(p event.Process) Process {
	return Process{Host: p.Host, PID: p.PID, Parent: p.Parent, Rank: p.Rank, Side: p.Side, Traits: Traits(p.Traits)}
}

// Restore returns the working form.
func (p Process) Restore() (event.Process, error) {
	traits := event.Traits(p.Traits)
	if !traits.Known() {
		return event.Process{}, fmt.Errorf("%w: it holds a kind of source that this version does not know", state.ErrNewer)
	}
	return event.Process{Host: p.Host, PID: p.PID, Parent: p.Parent, Rank: p.Rank, Side: p.Side, Traits: traits}, nil
}

func newDetails(d event.Details) Details {
	return Details{
		RequestID: RequestID(d.RequestID), ResponseID: d.ResponseID, MayBeProbe: d.MayBeProbe,
		Side: d.Side, Rank: d.Rank, Outcome: d.Outcome, TraceParent: d.TraceParent,
		Attributes: NewAttributes(d.Attributes), Profile: Profile(d.Profile), Table: Table(d.Table),
	}
}

func (d Details) restore() event.Details {
	return event.Details{
		RequestID: engine.RequestID(d.RequestID), ResponseID: d.ResponseID, MayBeProbe: d.MayBeProbe,
		Side: d.Side, Rank: d.Rank, Outcome: d.Outcome, TraceParent: d.TraceParent,
		Attributes: d.Attributes.Restore(), Profile: event.Profile(d.Profile), Table: event.Table(d.Table),
	}
}

// NewEvents returns events as they are stored.
func NewEvents(events []event.Event) (list Events) {
	lastLists := map[int]Members{}
	for _, e := range events {
		saved := Event{
			Kind: e.Kind, Role: e.Role, Start: e.Start, End: e.End, Thread: e.Thread, Name: e.Name,
			Process: list.indexOf(NewProcess(*e.Process)), Values: NewValues(e.Values), Details: Optional(e.Details, newDetails),
		}
		if e.Members != nil {
			saved.Members = list.addMembers(e.Members, saved.Process, lastLists)
		}
		list.Events = append(list.Events, saved)
	}
	return list
}

// addMembers is told the last list of each process.
func (list *Events) addMembers(members *event.Members, process int, lastLists map[int]Members) *Members {
	last, follows := lastLists[process]
	saved := Members{IDTable: last.IDTable, Entries: members.Entries, Bias: members.Bias}
	if !follows || !bytes.HasPrefix(members.IDs, list.IDTables[last.IDTable]) {
		saved.IDTable = len(list.IDTables)
		list.IDTables = append(list.IDTables, nil)
	}
	list.IDTables[saved.IDTable] = members.IDs
	lastLists[process] = saved
	if bytes.Equal(saved.Entries, last.Entries) {
		saved.Entries = nil
	}
	return &saved
}

func (list *Events) indexOf(process Process) int {
	if at := slices.Index(list.Processes, process); at >= 0 {
		return at
	}
	list.Processes = append(list.Processes, process)
	return len(list.Processes) - 1
}

// Restore returns the working form.
func (list *Events) Restore() (events []event.Event, err error) {
	processes := make([]event.Process, len(list.Processes))
	for i, process := range list.Processes {
		if processes[i], err = process.Restore(); err != nil {
			return nil, err
		}
	}
	lastEntries := map[int][]byte{}
	for _, saved := range list.Events {
		e := event.Event{
			Kind: saved.Kind, Role: saved.Role, Start: saved.Start, End: saved.End, Thread: saved.Thread, Name: saved.Name,
			Values: saved.Values.Restore(), Details: Optional(saved.Details, Details.restore),
		}
		if m := saved.Members; m != nil {
			if len(m.Entries) > 0 {
				lastEntries[saved.Process] = m.Entries
			}
			e.Members = &event.Members{Entries: lastEntries[saved.Process], Bias: m.Bias}
			if m.IDTable >= 0 && m.IDTable < len(list.IDTables) {
				e.Members.IDs = list.IDTables[m.IDTable]
			}
		}
		if saved.Process < 0 || saved.Process >= len(processes) || !e.Members.Valid() {
			return nil, state.Damaged("an event lacks its process or its members")
		}
		e.Process = &processes[saved.Process]
		events = append(events, e)
	}
	return events, nil
}
