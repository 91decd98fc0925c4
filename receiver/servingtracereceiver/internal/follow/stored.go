package follow

import "strconv"

// These types are the receiver's state on disk, in format 3. A field goes by its number,
// which must never change or be used again. testdata/stored-fields.txt pins them.

// An instance's record has one part for itself, and one for each file.
const instancePart = "instance"

func filePart(number int) string { return "file/" + strconv.Itoa(number) }

type storedInstance struct {
	Name        string `cbor:"1,keyasint,omitempty"`
	Sender      string `cbor:"2,keyasint,omitempty"`
	Shared      bool   `cbor:"3,keyasint,omitempty"`
	Sequence    int64  `cbor:"4,keyasint,omitempty"`
	Watermark   int64  `cbor:"5,keyasint,omitempty"`
	Shift       int64  `cbor:"6,keyasint,omitempty"`
	InFlight    bool   `cbor:"7,keyasint,omitempty"`
	Engine      string `cbor:"8,keyasint,omitempty"`
	TellsOfStep bool   `cbor:"9,keyasint,omitempty"`
}

type storedFile struct {
	Number    int            `cbor:"1,keyasint,omitempty"`
	Path      string         `cbor:"2,keyasint,omitempty"`
	Run       string         `cbor:"3,keyasint,omitempty"`
	Process   storedProcess  `cbor:"4,keyasint,omitempty"`
	Streams   []storedStream `cbor:"5,keyasint,omitempty"`
	Skip      []storedRange  `cbor:"6,keyasint,omitempty"`
	Accounted bool           `cbor:"7,keyasint,omitempty"`
	// HasOffset is false in state from format 2, which did not keep the offset.
	HasOffset bool  `cbor:"8,keyasint,omitempty"`
	Offset    int64 `cbor:"9,keyasint,omitempty"`
}

type storedProcess struct {
	Host   string `cbor:"1,keyasint,omitempty"`
	PID    int64  `cbor:"2,keyasint,omitempty"`
	Parent int64  `cbor:"3,keyasint,omitempty"`
	Rank   string `cbor:"4,keyasint,omitempty"`
	Side   string `cbor:"5,keyasint,omitempty"`
}

type storedStream struct {
	First     storedCursor   `cbor:"1,keyasint,omitempty"`
	Sent      storedCursor   `cbor:"2,keyasint,omitempty"`
	Planned   storedCursor   `cbor:"3,keyasint,omitempty"`
	Floor     int64          `cbor:"4,keyasint,omitempty"`
	Latest    int64          `cbor:"5,keyasint,omitempty"`
	Threads   []storedThread `cbor:"6,keyasint,omitempty"`
	Schedules bool           `cbor:"7,keyasint,omitempty"`
}

type storedThread struct {
	ID         int64 `cbor:"1,keyasint,omitempty"`
	Latest     int64 `cbor:"2,keyasint,omitempty"`
	BeforeStep bool  `cbor:"3,keyasint,omitempty"`
}

type storedCursor struct {
	Position int64 `cbor:"1,keyasint,omitempty"`
	End      int64 `cbor:"2,keyasint,omitempty"`
}

type storedRange struct {
	From int64 `cbor:"1,keyasint,omitempty"`
	To   int64 `cbor:"2,keyasint,omitempty"`
}
