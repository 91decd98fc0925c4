package replay

import (
	"encoding/binary"
	"math/rand/v2"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/simulate"
)

// Tokens makes prompts of random token ids, which give exact lengths without the model's tokenizer.
type Tokens struct {
	// Seed decides the ids. A server that has had a seed before may still hold its prompts in the prefix cache.
	Seed uint64
	// Vocabulary bounds the ids. The lowest tenth, where special tokens tend to be, is not used.
	Vocabulary int
}

// A sequence of tokens is either shared by requests, or one request's own.
const (
	sharedSequence = iota
	ownSequence
)

// prompt is the same up to a position for two requests exactly if their recorded prefixes are.
func (t Tokens) prompt(index int, request simulate.Request) []int {
	prompt := make([]int, 0, request.Prompt)
	for _, segment := range request.Prefix {
		prompt = t.extend(prompt, min(segment.End, request.Prompt), sharedSequence, segment.Sequence)
	}
	return t.extend(prompt, request.Prompt, ownSequence, index)
}

// extend adds a sequence's tokens up to a length. A token depends on its position, not on where the adding began.
func (t Tokens) extend(prompt []int, length int, kind byte, sequence int) []int {
	seed := [32]byte{kind}
	binary.LittleEndian.PutUint64(seed[8:], t.Seed)
	binary.LittleEndian.PutUint64(seed[16:], uint64(sequence))
	stream := rand.NewChaCha8(seed).Uint64()

	lowest := t.Vocabulary / 10
	var source rand.PCG
	random := rand.New(&source)
	for len(prompt) < length {
		source.Seed(stream, uint64(len(prompt)))
		prompt = append(prompt, lowest+random.IntN(t.Vocabulary-lowest))
	}
	return prompt
}
