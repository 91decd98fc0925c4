package torch

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/go-faster/jx"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/kernel"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

// maxOperators bounds the kernel names kept. Real traces have a few hundred.
const maxOperators = 1 << 16

// interval is in nanoseconds from the trace's base.
type interval struct{ start, end int64 }

func (i interval) length() int64 { return i.end - i.start }

func (i interval) holds(at int64) bool { return at >= i.start && at <= i.end }

// hostSpan is a marker, a scope or a Python frame.
type hostSpan struct {
	interval
	thread uint64
	pid    int64
	shape  *shape
}

// launch is a call that queues device work.
type launch struct {
	at                  int64
	thread, correlation uint64
}

// work is a kernel, a copy or a memset.
type work struct {
	interval
	correlation uint64
	operator    int32
	// owner is set once the steps are known: see link.
	owner int32
}

// capture is the little that is kept of a trace while it is read. Events are
// not in time order, so steps can be put together only at the end.
type capture struct {
	base        int64
	host        string
	rank, world int64
	hasDevice   bool
	// bare is whether the file is an array of events, and whole whether the events' end was reached.
	bare, whole bool

	spans    [hostRoles][]hostSpan
	launches list[launch]
	work     list[work]
	// flows gives the launch of an Ascend task, by the task's place.
	flows     map[uint64]uint64
	operators []kernel.Operator
	named     map[uint64]int32

	skipped   int64
	firstSkip error

	decoder jx.Decoder
	entry   entry
}

func newCapture() *capture {
	return &capture{
		rank:      event.Unknown,
		flows:     map[uint64]uint64{},
		named:     map[uint64]int32{},
		operators: []kernel.Operator{{Kind: kernel.Other}},
	}
}

func (c *capture) skip(cause error) {
	c.skipped++
	if c.firstSkip == nil {
		c.firstSkip = fmt.Errorf("%w trace event: %w", source.ErrMalformed, cause)
	}
}

func (c *capture) readHeader(key string, decoder *jsontext.Decoder) error {
	value, err := decoder.ReadValue()
	if err != nil {
		return err
	}
	switch key {
	case "baseTimeNanoseconds":
		c.base, err = strconv.ParseInt(string(bytes.Trim(value, `"`)), 10, 64)
		if err != nil || c.base < 0 || c.base > event.LatestTime {
			return errors.New("its baseTimeNanoseconds is no time")
		}
	case "host_name":
		_ = json.Unmarshal(value, &c.host) // The file's name may tell instead.
	case "deviceProperties":
		c.hasDevice = c.hasDevice || bytes.ContainsRune(value, '{')
	case "distributedInfo":
		var info struct {
			Rank  int64 `json:"rank"`
			World int64 `json:"world_size"`
		}
		if json.Unmarshal(value, &info) == nil && info.World > 0 {
			c.rank, c.world = info.Rank, info.World
		}
	}
	return nil
}

// add takes the text of one event.
func (c *capture) add(text []byte) error {
	c.decoder.ResetBytes(text)
	e := &c.entry
	r, err := e.parse(&c.decoder)
	if err != nil || r == ignored {
		return err
	}
	times, err := e.interval()
	if err != nil {
		return err
	}
	thread := e.thread()
	place := thread + uint64(times.start)
	switch r {
	case launchCall, flowStart:
		if r == flowStart {
			e.correlation = e.id
		}
		if e.correlation != nil {
			c.launches.add(launch{times.start, thread, identifier(e.correlation)})
		}
	case flowEnd:
		c.flows[place] = identifier(e.id)
	case kernelRun, copyRun:
		w := work{interval: times, correlation: place}
		if e.correlation != nil {
			w.correlation = identifier(e.correlation)
		}
		if r == kernelRun {
			w.operator = c.operatorOf(e.name)
		}
		c.work.add(w)
	default:
		c.addHostSpan(r, times)
	}
	return nil
}

func (c *capture) addHostSpan(r role, times interval) {
	span := hostSpan{interval: times, thread: c.entry.thread()}
	if r == vllmMarker || r == sglangMarker {
		if span.shape = parseMarker(string(c.entry.name)); span.shape == nil {
			return
		}
	}
	span.pid, _ = strconv.ParseInt(string(c.entry.pid), 10, 64) // Zero if it is a name.
	c.spans[r] = append(c.spans[r], span)
}

// operatorOf returns a kernel's index in operators. The first stands for copies and memsets.
func (c *capture) operatorOf(name []byte) int32 {
	key := hash(name)
	index, known := c.named[key]
	if !known && len(c.operators) < maxOperators {
		index = int32(len(c.operators))
		c.named[key], c.operators = index, append(c.operators, kernel.Parse(string(name)))
	}
	return index
}

func byThreadAndStart(a, b hostSpan) int {
	return cmp.Or(cmp.Compare(a.thread, b.thread), cmp.Compare(a.start, b.start), cmp.Compare(b.end, a.end))
}
