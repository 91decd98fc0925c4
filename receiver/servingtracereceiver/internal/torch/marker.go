package torch

import (
	"regexp"
	"strconv"
	"strings"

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
	byMode  = regexp.MustCompile(`^(draft )?step\[(\w+)(?: bs=` + number + `)?(?: toks=` + number + `)?(?: [^\]]*)?\]$`)
)

// pass is what ran under a marker.
type pass uint8

const (
	targetPass pass = iota
	// verifyPass checks a draft model's tokens. The draft model may use the name of an oldVerifyPass too.
	verifyPass
	oldVerifyPass
	// draftPass is any pass of a draft model, and catchUpPass one that takes in the tokens of the step before.
	draftPass
	catchUpPass
	unknownPass
)

// shape is what a marker says of a batch. A count that it does not give is event.Unknown.
type shape struct {
	phase string
	// inferred is whether some of what counts as decode may be prefill work.
	inferred                                 bool
	requests, tokens, prefillTokens, context int64

	pass pass
	// name is set for an unknownPass.
	name string
	// cutOff is set on a draft whose step lies beyond the trace's end.
	cutOff bool
}

func (s *shape) verifies() bool { return s.pass == verifyPass || s.pass == oldVerifyPass }

func (s *shape) isDraft() bool { return s.pass == draftPass || s.pass == catchUpPass }

func unknownShape(name string) *shape {
	const unknown, longestName = event.Unknown, 100
	s := &shape{pass: unknownPass, requests: unknown, tokens: unknown, prefillTokens: unknown, context: unknown}
	s.name = strings.Clone(name[:min(len(name), longestName)])
	return s
}

// parseMarker reads the name of a vLLM or SGLang marker.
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
	if m := byMode.FindStringSubmatch(name); m != nil {
		s.requests, s.tokens = count(m[3]), count(m[4])
		if s.setMode(strings.ToUpper(m[2]), m[1] != "") && s.requests != event.Unknown {
			return s
		}
	}
	return unknownShape(name)
}

// setMode reports whether it knows one of SGLang's forward modes.
func (s *shape) setMode(mode string, isDraft bool) bool {
	switch {
	case strings.HasPrefix(mode, "DRAFT_EXTEND"):
		s.pass = catchUpPass
	case isDraft, mode == "DRAFT":
		s.pass = draftPass
	case mode == "DECODE":
		s.phase, s.tokens, s.prefillTokens = semconv.Decode, s.requests, 0
	case mode == "VERIFY":
		s.phase, s.prefillTokens, s.pass = semconv.Decode, 0, verifyPass
	case mode == "TARGET_VERIFY":
		s.phase, s.prefillTokens, s.pass = semconv.Decode, 0, oldVerifyPass
	case mode == "EXTEND", mode == "PREFILL", mode == "SPLIT_PREFILL":
		s.phase, s.prefillTokens = semconv.Prefill, s.tokens
	case mode == "DLLM_EXTEND":
		// A diffusion model both reads its prompt and writes its answer in such passes.
		s.phase, s.inferred = semconv.Decode, true
	case mode == "MIXED":
		s.phase = semconv.Mixed
	case mode == "IDLE", mode == "PREBUILT":
		s.requests = 0
	default:
		return false
	}
	return true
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
