package torch

import (
	"bytes"
	"strconv"

	"github.com/servingtrace/servingtrace/internal/kernel"
)

// add takes the text of one event.
func (c *capture) add(text []byte) error {
	e := &c.entry
	r, err := e.parse(text, &c.decoder)
	if err != nil || r == ignored {
		return err
	}
	times, err := e.interval()
	if err != nil {
		return err
	}
	if !c.isOfFirstRank(r) {
		return nil
	}
	switch {
	case r < hostRoles:
		c.addHostSpan(r, times)
	case r >= flowStart:
		c.addAscend(r, times)
	case r != launchCall:
		c.addRun(r, times)
	case e.correlation != nil:
		c.addLaunch(times.start, identifier(e.correlation), expectationOf(e.name))
	}
	return nil
}

// isOfFirstRank picks one rank out of SGLang's merged trace, whose pids are like "[TP00-DP01] 4100".
func (c *capture) isOfFirstRank(r role) bool {
	e := &c.entry
	if len(e.pid) == 0 || e.pid[0] != '[' {
		return true
	}
	label, pid, _ := bytes.Cut(e.pid[1:], []byte("] "))
	if c.label == "" {
		c.label = string(label)
	}
	if string(label) == c.label {
		e.pid = pid
		return true
	}
	if r == sglangMarker && sglangRank(string(label), "DP") != sglangRank(c.label, "DP") {
		c.tally.addMarker(otherReplica, "")
	} else if r == sglangMarker {
		c.tally.ignoredMarkers++
	}
	return false
}

func (c *capture) addLaunch(at int64, correlation uint64, expects expectation) {
	c.launches.add(launch{at: at, correlation: correlation, thread: c.entry.thread(), expects: expects})
	c.kept += launchCost
}

func (c *capture) addRun(r role, times interval) {
	e := &c.entry
	w := work{interval: times}
	if e.correlation != nil {
		w.correlation = identifier(e.correlation)
	} else {
		w.correlation = e.place(times.start)
	}
	switch {
	case r == kernelRun:
		w.operator = c.operatorOf(e.name)
	case r == unknownRun:
		w.operator, w.class = c.operatorOf(e.category), unknownWork
	case bytes.Contains(e.name, []byte("DtoH")), bytes.Contains(e.name, []byte("D2H")):
		w.class = fetching
	default:
		w.class = copying
	}
	c.addWork(w)
}

func (c *capture) addWork(w work) {
	c.work.add(w)
	c.kept += workCost
}

func (c *capture) addHostSpan(r role, times interval) {
	span := hostSpan{interval: times, thread: c.entry.thread()}
	if r == vllmMarker || r == sglangMarker {
		span.shape = parseMarker(string(c.entry.name))
	}
	if r == vllmMarker && span.shape.pass == unknownPass {
		r = unknownVLLMMarker
	}
	span.pid, _ = strconv.ParseInt(string(c.entry.pid), 10, 64) // Zero if it is a name.
	c.spans[r] = append(c.spans[r], span)
	c.kept += spanCost
	if r <= prepareScope {
		c.kept += stepCost
	}
}

// operatorOf returns a kernel's index in operators. The first stands for copies and memsets.
func (c *capture) operatorOf(name []byte) uint16 {
	key := hash(name)
	index, known := c.named[key]
	if !known && len(c.operators) < maxOperators {
		index = uint16(len(c.operators))
		c.named[key], c.operators = index, append(c.operators, kernel.Parse(string(name)))
		c.kept += operatorCost
	}
	return index
}
