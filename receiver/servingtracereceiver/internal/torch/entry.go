package torch

import (
	"bytes"
	"errors"
	"hash/maphash"
	"math"
	"strconv"

	"github.com/go-faster/jx"

	"github.com/servingtrace/servingtrace/internal/event"
)

var (
	errTime = errors.New("an event has no usable ts or dur")
	seed    = maphash.MakeSeed()
)

// entry is the fields of one trace event. It shares memory with the event's text.
type entry struct {
	phase, category, name []byte
	pid, tid, id          []byte
	ts, dur               []byte
	correlation           []byte
	onStream              bool
	// These tell Ascend's events apart, which have no category.
	taskType, connection []byte
	collective, hostCall bool
}

// parse fills in the entry from valid JSON, and returns what it is. Most events are of no use,
// and are left as soon as that shows.
func (e *entry) parse(text []byte, d *jx.Decoder) (role, error) {
	*e = entry{}
	d.ResetBytes(text)
	fields, err := d.ObjIter()
	if err != nil {
		return ignored, errors.New("an event is no object")
	}
	found, told := ignored, false
	for err == nil && fields.Next() {
		switch string(fields.Key()) {
		case "ph":
			// Kineto writes a flow for each kernel, with its name last.
			if e.phase, err = scalar(d); string(e.phase) != "X" && !bytes.Contains(text, []byte(ascendFlow)) {
				return ignored, err
			}
		case "cat":
			e.category, err = scalar(d)
		case "name":
			e.name, err = scalar(d)
		case "pid":
			e.pid, err = scalar(d)
		case "tid":
			e.tid, err = scalar(d)
		case "id":
			e.id, err = scalar(d)
		case "ts":
			e.ts, err = scalar(d)
		case "dur":
			e.dur, err = scalar(d)
		case "args":
			last := told && found != undecided && e.ts != nil && e.dur != nil && e.pid != nil && e.tid != nil
			if err = e.parseArguments(d, last); last {
				return found, err
			}
		default:
			err = d.Skip()
		}
		if !told && e.phase != nil && e.category != nil && e.name != nil {
			if found, told = roleOf(e), true; found == ignored {
				return ignored, nil
			}
		}
	}
	if !told {
		found = roleOf(e)
	}
	if found == undecided {
		found = roleByArguments(e)
	}
	return found, err
}

// parseArguments may stop half way if nothing after the arguments is needed.
func (e *entry) parseArguments(d *jx.Decoder, last bool) error {
	if d.Next() != jx.Object {
		return d.Skip()
	}
	fields, err := d.ObjIter()
	for err == nil && fields.Next() {
		switch key := fields.Key(); string(key) {
		case "correlation":
			if e.correlation, err = scalar(d); last {
				return err
			}
		case "Task Type":
			e.taskType, err = scalar(d)
		case "connection_id":
			e.connection, err = scalar(d)
		default:
			e.onStream = e.onStream || string(key) == "stream"
			e.collective = e.collective || string(key) == "alg_type"
			e.hostCall = e.hostCall || string(key) == "Thread Id"
			err = d.Skip()
		}
	}
	return err
}

// scalar returns a string's content or another value's text: writers differ in which they use.
func scalar(d *jx.Decoder) ([]byte, error) {
	if d.Next() == jx.String {
		return d.StrBytes()
	}
	return d.Raw()
}

// thread leaves out the process: Ascend shows a thread's calls to CANN under a made-up one.
func (e *entry) thread() uint32 { return uint32(identifier(e.tid)) }

// place is the same for an Ascend task and for the end of the flow that leads to it.
func (e *entry) place(start int64) uint64 { return 31*hash(e.pid) + hash(e.tid) + uint64(start) }

func hash(text []byte) uint64 { return maphash.Bytes(seed, text) }

// identifier keeps a number as it is: launches then come nearly sorted.
func identifier(text []byte) uint64 {
	if value, rest := digits(text); len(rest) == 0 {
		return uint64(value)
	}
	return hash(text)
}

func (e *entry) interval() (interval, error) {
	start, ok := nanoseconds(e.ts)
	if string(e.phase) != "X" && ok {
		return interval{start, start}, nil
	}
	length, known := nanoseconds(e.dur)
	if !ok || !known || length > event.LatestTime-start {
		return interval{}, errTime
	}
	return interval{start, start + length}, nil
}

// nanoseconds converts microseconds. An epoch time has more digits than a float64.
func nanoseconds(text []byte) (int64, bool) {
	const most = event.LatestTime / 1000
	micros, rest := digits(text)
	if len(rest) == len(text) {
		return 0, false
	}
	var fraction int64
	if len(rest) > 0 && len(rest) <= len(".123") && rest[0] == '.' {
		scale := [...]int64{1000, 100, 10, 1}[len(rest)-1]
		fraction, rest = digits(rest[1:])
		fraction *= scale
	}
	if len(rest) == 0 {
		return micros*1000 + fraction, micros < most
	}
	value, err := strconv.ParseFloat(string(text), 64)
	return int64(math.Round(value * 1000)), err == nil && value < most
}

// digits reads a leading number, as far as it fits.
func digits(text []byte) (value int64, rest []byte) {
	n := 0
	for ; n < min(len(text), 18) && text[n]-'0' <= 9; n++ {
		value = 10*value + int64(text[n]-'0')
	}
	return value, text[n:]
}
