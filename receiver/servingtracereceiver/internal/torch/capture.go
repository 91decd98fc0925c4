package torch

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/go-faster/jx"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/kernel"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

const (
	// maxOperators bounds the kernel names kept. Real traces have a few hundred.
	maxOperators = 1 << 16

	// none is the index of no launch.
	none  int32 = -1
	never int64 = math.MaxInt64
)

// What one item of each sort takes in memory at the peak, in bytes.
const (
	launchCost   = 24
	workCost     = 40
	flowCost     = 48
	spanCost     = 100
	operatorCost = 300
	stepCost     = 600
)

// interval is in nanoseconds from the trace's base.
type interval struct{ start, end int64 }

func (i interval) length() int64 { return i.end - i.start }

func (i interval) holds(at int64) bool { return at >= i.start && at <= i.end }

// join returns the least interval that covers both. The zero interval covers nothing.
func (i interval) join(other interval) interval {
	if i == (interval{}) || other == (interval{}) {
		return cmp.Or(i, other)
	}
	return interval{min(i.start, other.start), max(i.end, other.end)}
}

// hostSpan is a marker, a scope or a Python frame.
type hostSpan struct {
	interval
	thread uint32
	pid    int64
	shape  *shape
}

// launch is a call that may queue device work.
type launch struct {
	at          int64
	correlation uint64
	thread      uint32
	expects     expectation
	// answered is whether the trace holds work of it.
	answered bool
}

type expectation uint8

const (
	expectsNothing expectation = iota
	expectsKernel
	expectsCopy
)

// work is something that the device did.
type work struct {
	interval
	correlation uint64
	// launch is an index that link sets.
	launch   int32
	operator uint16
	class    class
}

type class uint8

const (
	computing class = iota
	// collective is an operation in Ascend's lane for communication.
	collective
	// copying is a copy or a memset, and fetching a copy to the host.
	copying
	fetching
	// idle is a wait, or a second view of other work.
	idle
	unknownWork
)

func (w *work) isKernel() bool { return w.class == computing || w.class == collective }

// capture is the little that is kept of a trace while it is read. Events are
// not in time order, so steps can be put together only at the end.
type capture struct {
	base        int64
	host        string
	rank, world int64
	hasDevice   bool
	// bare is whether the file is an array of events, and whole whether the events' end was reached.
	bare, whole bool
	// label names the rank that is read of a merged trace, as in "TP00-DP01".
	label string

	spans     [hostRoles][]hostSpan
	launches  list[launch]
	work      list[work]
	operators []kernel.Operator
	named     map[uint64]uint16
	ascend
	// kept is the memory that all this takes. Reading stops above limit.
	kept, limit int64

	// firstStart is when the first step began.
	firstStart int64
	tally      tally
	skipped    int64
	firstSkip  error

	decoder jx.Decoder
	entry   entry
}

func newCapture(limit int64) *capture {
	return &capture{
		rank:      event.Unknown,
		limit:     limit,
		ascend:    ascend{flows: map[uint64]uint64{}, idleTypes: map[uint64]bool{}},
		named:     map[uint64]uint16{},
		operators: []kernel.Operator{{Kind: kernel.Other}},
		tally:     tally{unknownKinds: map[uint16]int64{}},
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
