package engine

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestEachEngineIsFoundByItsOwnName(t *testing.T) {
	for _, e := range All {
		assert.Same(t, e, Named(e.Name))
		assert.Same(t, e, NamedOrBlank(e.Name))
	}
	assert.Nil(t, Named("another"))
	assert.Equal(t, &Engine{Name: "another"}, NamedOrBlank("another"))
}

func TestVLLMIDs(t *testing.T) {
	for id, want := range map[string]RequestID{
		"7":                   {FrontEndIDs: []string{"7"}},
		"chatcmpl-a":          {FrontEndIDs: []string{"chatcmpl-a"}, ViaFrontEnd: true},
		"2_cmpl-a-0":          {FrontEndIDs: []string{"cmpl-a-0"}, CallID: "cmpl-a-0", ViaFrontEnd: true},
		"chatcmpl-a-0123abcd": {FrontEndIDs: []string{"chatcmpl-a-0123abcd", "chatcmpl-a"}, ViaFrontEnd: true},
	} {
		assert.Equal(t, want, VLLM.ParseID(id), id)
	}
	for id, want := range map[string]string{
		"cmpl-a-0": "cmpl-a", "chatcmpl-a-0": "chatcmpl-a-0", "7": "",
		"chatcmpl-batch-a_1": "chatcmpl-batch-a", "chatcmpl-user_20270101": "chatcmpl-user_20270101",
		"resp_b2e14e03f68bfd8f_0": "resp_b2e14e03f68bfd8f", "resp_1234567890123456": "resp_1234567890123456",
		"embd-three-2": "embd-three", "generate-tokens-tok-1": "generate-tokens-tok-1",
		"cmpl-a-7-a35013f02ef797e3-beam-1": "cmpl-a-7",
	} {
		assert.Equal(t, want, VLLM.ResponseID(id), id)
	}
}

func TestAnEngineWithoutIDRulesKeepsTheClientsID(t *testing.T) {
	assert.Equal(t, RequestID{FrontEndIDs: []string{"2_cmpl-a-0"}}, MindIE.ParseID("2_cmpl-a-0"))
	assert.Empty(t, MindIE.ResponseID("cmpl-a-0"))
}

// Findings put a setting inside their own sentence, and other advice between sentences.
func TestAdviceHasTheFormOfItsTopic(t *testing.T) {
	settings := []Topic{BatchSizeSetting, StepTokensSetting}
	for _, e := range All {
		for topic, text := range e.Advice {
			isSentence := strings.HasSuffix(text, ".")
			assert.NotEqual(t, slices.Contains(settings, topic), isSentence, "%s: %s", e.Name, text)
		}
	}
}

func TestAdviceNamesNoSettingThatCanHarm(t *testing.T) {
	for _, e := range All {
		for _, text := range e.Advice {
			// The first two can keep vLLM from starting, and the third is best left at its default.
			assert.NotRegexp(t, "--async-scheduling|--enable-eplb|npuMemSize", text)
		}
	}
	assert.Contains(t, MindIE.Advice[AsyncScheduling], "beam search")
}
