package torch

import (
	"regexp"
	"strconv"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/semconv"
)

const (
	number = `(\d{1,12})`
	// A phase's requests, then its tokens as "(T)", "(T_x)" or "(sqTskLsqsq..sqsk..)".
	phasePart = number + `\((?:` + number + `(?:_\d+)?|sq` + number + `sk` + number + `sqsq\d+sqsk\d+)\)`
)

var (
	byAge   = regexp.MustCompile(`^execute_new_` + number + `_cached_` + number + `$`)
	byPhase = regexp.MustCompile(`^execute_(?:\d+_)?context_` + phasePart + `_generation_` + phasePart + `$`)
	byMode  = regexp.MustCompile(`^step\[(DECODE|EXTEND|MIXED|TARGET_VERIFY|IDLE) bs=` + number + `(?: toks=` + number + `)?(?: [^\]]*)?\]$`)
)

// shape is what a marker says of a batch. A count that it does not give is event.Unknown.
type shape struct {
	phase string
	// inferred is whether some of what counts as decode may be prefill work.
	inferred                                 bool
	requests, tokens, prefillTokens, context int64
}

// parseMarker returns nil for a name that marks no step.
func parseMarker(name string) *shape {
	s := &shape{tokens: event.Unknown, prefillTokens: event.Unknown, context: event.Unknown}
	if m := byAge.FindStringSubmatch(name); m != nil {
		s.split(count(m[1]), count(m[2]))
		s.inferred = count(m[2]) > 0 // A later chunk of a prompt is "cached" too.
		return s
	}
	if m := byPhase.FindStringSubmatch(name); m != nil {
		s.split(count(m[1]), count(m[5]))
		generated := count(m[6] + m[7])
		s.prefillTokens = count(m[2] + m[3])
		s.tokens = s.prefillTokens + generated
		s.inferred = generated > count(m[5]) // Drafts, or recomputing after a preemption.
		if m[4] != "" && m[8] != "" {
			s.context = count(m[4]) + count(m[8])
		}
		return s
	}
	m := byMode.FindStringSubmatch(name)
	if m == nil {
		return nil
	}
	s.requests, s.tokens = count(m[2]), count(m[3])
	switch m[1] {
	case "DECODE":
		s.phase, s.tokens, s.prefillTokens = semconv.Decode, s.requests, 0
	case "TARGET_VERIFY":
		s.phase, s.prefillTokens = semconv.Decode, 0
	case "EXTEND":
		s.phase, s.prefillTokens = semconv.Prefill, s.tokens
	case "MIXED":
		s.phase = semconv.Mixed
	default:
		s.requests = 0
	}
	return s
}

func (s *shape) split(prefilling, decoding int64) {
	s.requests = prefilling + decoding
	switch {
	case prefilling == 0:
		s.phase = semconv.Decode
	case decoding == 0:
		s.phase = semconv.Prefill
	default:
		s.phase = semconv.Mixed
	}
}

func count(digits string) int64 {
	value, err := strconv.ParseInt(digits, 10, 64)
	if err != nil {
		return event.Unknown
	}
	return value
}
