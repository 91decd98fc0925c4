package follow

import "github.com/servingtrace/servingtrace/internal/state"

// These types are the receiver's state in format 2, which is released. Gob finds
// their fields by name, so they must never change.

type instanceV2 struct {
	Header   headerV2
	InFlight bool
	Engine   string
	Files    []fileV2
}

type headerV2 struct {
	Instance, Sender           string
	Shared                     bool
	Sequence, Watermark, Shift int64
}

type fileV2 struct {
	Path, Run string
	Process   processV2
	Places    []placeV2
	Leaves    stretchV2
	Accounted bool
}

type processV2 struct {
	Host        string
	PID, Parent int64
	Rank, Side  string
}

type placeV2 struct {
	First, Sent, Planned cursorV2
	Floor                int64
}

type cursorV2 struct{ Position, End int64 }

type stretchV2 struct{ From, To int64 }

// migrateFormat2 implements state.Migration.
func migrateFormat2(record state.Part) (state.Changes, error) {
	var old instanceV2
	if err := record.DecodeFormat2(&old); err != nil {
		return nil, err
	}
	return old.parts(), nil
}

func (old *instanceV2) parts() state.Changes {
	parts := state.Changes{instancePart: storedInstance{
		Name:      old.Header.Instance,
		Sender:    old.Header.Sender,
		Shared:    old.Header.Shared,
		Sequence:  old.Header.Sequence,
		Watermark: old.Header.Watermark,
		Shift:     old.Header.Shift,
		InFlight:  old.InFlight,
		Engine:    old.Engine,
	}}
	for i, f := range old.Files {
		parts[filePart(i+1)] = f.stored(i + 1)
	}
	return parts
}

func (old *fileV2) stored(number int) storedFile {
	stored := storedFile{
		Number:    number,
		Path:      old.Path,
		Run:       old.Run,
		Process:   storedProcess(old.Process),
		Accounted: old.Accounted,
	}
	for _, place := range old.Places {
		stored.Streams = append(stored.Streams, storedStream{
			First:   storedCursor(place.First),
			Sent:    storedCursor(place.Sent),
			Planned: storedCursor(place.Planned),
			Floor:   place.Floor,
			Latest:  place.Sent.End,
		})
	}
	if old.Leaves != (stretchV2{}) {
		stored.Skip = []storedRange{storedRange(old.Leaves)}
	}
	return stored
}
