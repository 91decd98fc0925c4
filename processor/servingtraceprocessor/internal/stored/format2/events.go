package format2

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"slices"

	"github.com/servingtrace/servingtrace/internal/engine"
	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/state"
)

// These types are frozen too: see types.go.

// queue is the events that were ahead of the watermark. It was a gob stream of its own.
type queue []oldEvent

type oldEvent struct {
	Kind, Role uint8
	Start, End int64
	Process    *process
	Thread     int64
	Name       string
	Members    *members
	Figures    []reading
	Details    *details
}

type members struct{ IDs, Entries []byte }

type details struct {
	ResponseID  string
	Origins     []string
	Family      string
	Served      bool
	MayBeProbe  bool
	Side        string
	Rank        string
	Outcome     string
	TraceParent string
	Attributes  []attribute
}

// GobDecode implements gob.GobDecoder.
func (q *queue) GobDecode(data []byte) error {
	if len(data) == 0 {
		return nil
	}
	// The events lack their lists' ids. Those of the n-th list are Tables[TableOf[n]].
	var stored struct {
		Events  []oldEvent
		Tables  [][]byte
		TableOf []int
	}
	if err := gob.NewDecoder(bytes.NewReader(data)).Decode(&stored); err != nil {
		return err
	}
	for _, e := range stored.Events {
		if e.Members == nil {
			continue
		}
		if len(stored.TableOf) == 0 || stored.TableOf[0] < 0 || stored.TableOf[0] >= len(stored.Tables) {
			return errors.New("a stored list has no ids")
		}
		e.Members.IDs = stored.Tables[stored.TableOf[0]]
		stored.TableOf = stored.TableOf[1:]
	}
	*q = stored.Events
	return nil
}

// The figures that are no measurements now. The others have kept their numbers.
const (
	phaseInferred = 12 + iota
	begunAfter
	doneAfter
	scheduleBegunAfter
	scheduleDoneAfter
	sampleBegunAfter
	sampleDoneAfter
)

func (old oldEvent) migrate(traits event.Traits) (e event.Event, err error) {
	if old.Process == nil {
		return e, state.Damaged("an event lacks its process")
	}
	p := old.Process
	e = event.Event{
		Kind: event.Kind(old.Kind), Role: event.Role(old.Role), Start: old.Start, End: old.End, Thread: old.Thread, Name: old.Name,
		Process: &event.Process{Host: p.Host, PID: p.PID, Parent: p.Parent, Rank: p.Rank, Side: p.Side, Traits: traits},
	}
	if d := old.Details; d != nil {
		e.Details = &event.Details{
			RequestID:  engine.RequestID{FrontEndIDs: slices.Clone(d.Origins), CallID: d.Family, ViaFrontEnd: d.Served},
			ResponseID: d.ResponseID, MayBeProbe: d.MayBeProbe, Side: d.Side, Rank: d.Rank, Outcome: d.Outcome, TraceParent: d.TraceParent,
		}
		for _, a := range d.Attributes {
			e.Details.Attributes = append(e.Details.Attributes, event.Attribute(a))
		}
	}
	for _, r := range old.Figures {
		switch id := measure.ID(r.Figure); {
		case e.Kind == event.Stage && id == measure.Running:
			e.Values.Set(measure.BatchRequests, r.Value)
		case r.Figure < phaseInferred:
			e.Values.Set(id, r.Value)
		}
	}
	if e.Kind == event.Profiled && e.Details != nil {
		e.Name, e.Details.Profile = "", old.profile()
	}
	if old.Members != nil {
		e.Members, err = old.Members.migrate(traits)
	}
	return e, err
}

func (old oldEvent) namesWork() bool {
	if old.Members == nil {
		return false
	}
	list, err := old.Members.migrate(handOverTraits)
	return err == nil && list.First().Work != event.Unnamed
}

func (old oldEvent) profile() event.Profile {
	figures := map[uint8]int64{}
	for _, r := range old.Figures {
		figures[r.Figure] = int64(r.Value)
	}
	return event.Profile{
		Phase: old.Name, PhaseInferred: figures[phaseInferred] != 0,
		ExecuteStart: figures[begunAfter], ExecuteEnd: figures[doneAfter],
		ScheduleStart: figures[scheduleBegunAfter], ScheduleEnd: figures[scheduleDoneAfter],
		SampleStart: figures[sampleBegunAfter], SampleEnd: figures[sampleDoneAfter],
	}
}

// migrate packs a list anew. An entry was twice its id's offset, plus one if five counts followed.
func (old *members) migrate(traits event.Traits) (*event.Members, error) {
	var list []event.Member
	for entries := bytes.NewReader(old.Entries); entries.Len() > 0; {
		head, err := binary.ReadUvarint(entries)
		// The ids are packed as they were, so a list of one bare entry reads this one.
		member := (&event.Members{IDs: old.IDs, Entries: append(binary.AppendUvarint(nil, head/2), 0)}).First()
		if head%2 == 1 {
			turn := &member.StepIndex
			if traits.MemberCounts == event.OutputLengths {
				turn = &member.OutputLength
			}
			for _, count := range []*int64{turn, &member.Scheduled, &member.Prompt, &member.Computed, (*int64)(&member.Work)} {
				if err == nil {
					*count, err = binary.ReadVarint(entries)
				}
			}
		}
		if err != nil || member.ID == nil {
			return nil, state.Damaged("a list of members cannot be read")
		}
		list = append(list, member)
	}
	return new(event.ListBuilder).List(list...), nil
}
