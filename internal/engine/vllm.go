package engine

import (
	"regexp"
	"strings"
)

// VLLM is vLLM, on any accelerator.
var VLLM = &Engine{
	Name:        "vllm",
	RequestSpan: "llm_request",
	parseID:     parseVLLMID,
	responseID:  vllmResponseID,
}

var (
	// vllmChoicePrefix marks one of the n choices of a call.
	vllmChoicePrefix = regexp.MustCompile(`^\d+_`)
	// vllmRandomSuffix is added to the front end's id from vLLM 0.14.
	vllmRandomSuffix = regexp.MustCompile(`-[0-9a-f]{8}$`)
	vllmPromptIndex  = regexp.MustCompile(`-\d+$`)
)

// parseVLLMID gives the id with and without a random suffix, since a client's own id
// can end in eight hex digits too.
func parseVLLMID(id string) (parsed RequestID) {
	if prefix := vllmChoicePrefix.FindString(id); prefix != "" {
		id = id[len(prefix):]
		parsed.CallID = id
	}
	parsed.FrontEndIDs = []string{id}
	if short := vllmRandomSuffix.ReplaceAllString(id, ""); short != id {
		parsed.FrontEndIDs = append(parsed.FrontEndIDs, short)
	}
	parsed.ViaFrontEnd = vllmResponseID(id) != ""
	return parsed
}

func vllmResponseID(id string) string {
	switch {
	case strings.HasPrefix(id, "chatcmpl-"):
		return id
	case strings.HasPrefix(id, "cmpl-"):
		return vllmPromptIndex.ReplaceAllString(id, "")
	}
	return ""
}
