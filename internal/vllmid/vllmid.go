// Package vllmid knows how vLLM builds its request ids from one another.
package vllmid

import (
	"regexp"
	"strings"

	"github.com/servingtrace/servingtrace/internal/event"
)

var (
	// choicePrefix marks one of the n choices of a call.
	choicePrefix = regexp.MustCompile(`^\d+_`)
	// randomSuffix is added to the front end's id from vLLM 0.14.
	randomSuffix = regexp.MustCompile(`-[0-9a-f]{8}$`)
	promptIndex  = regexp.MustCompile(`-\d+$`)
)

// Details says what an engine's id tells of the call that it came from. A
// client's own id can end in eight hex digits too, so both readings are given.
func Details(id string) *event.Details {
	details := &event.Details{}
	if prefix := choicePrefix.FindString(id); prefix != "" {
		id = id[len(prefix):]
		details.Family = id
	}
	details.Origins = []string{id}
	if short := randomSuffix.ReplaceAllString(id, ""); short != id {
		details.Origins = append(details.Origins, short)
	}
	details.Served = ResponseID(id) != ""
	return details
}

// ResponseID returns the id that the client saw, given the front end's id, or
// "" if the id is not from an endpoint whose rule is known.
func ResponseID(id string) string {
	switch {
	case strings.HasPrefix(id, "chatcmpl-"):
		return id
	case strings.HasPrefix(id, "cmpl-"):
		return promptIndex.ReplaceAllString(id, "")
	}
	return ""
}
