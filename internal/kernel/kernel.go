// Package kernel tells what a device kernel does from its name.
package kernel

import (
	"regexp"
	"slices"
	"strings"

	"github.com/servingtrace/servingtrace/internal/semconv"
)

// Kind is an index into semconv.OperatorKinds.
type Kind uint8

// The kinds, and their number.
const (
	Attention Kind = iota
	Matmul
	Communication
	Sampling
	Other
	Kinds
)

func (k Kind) String() string { return semconv.OperatorKinds[k] }

const longestName = 120

// The first match holds: attention and collective kernels are often named after the GEMM inside them.
var signs = []struct {
	kind Kind
	// Words may stand anywhere in a name. A pattern would search for them much more slowly.
	words   []string
	pattern *regexp.Regexp
}{
	{Communication, strings.Fields(`nccl rccl hccl hcom_ allreduce all_reduce allgather all_gather reducescatter reduce_scatter
		alltoall all_toall allto_all all_to_all cross_device_reduce deep_ep`), nil},
	// These are named after what they lie beside.
	{Other, strings.Fields(`reshapeandcache reshape_andcache reshapeand_cache reshape_and_cache`), regexp.MustCompile(`^triton_(poi|red|per)_`)},
	{
		Attention, strings.Fields(`attention attn fmha flashfwd flash_fwd flashmla flash_mla withpagedkvcache withraggedkvcache`),
		regexp.MustCompile(`^(reduce_segments|(.*[^a-z])?mla([^a-z]|$))`),
	},
	{Sampling, strings.Fields(`sample sampling gumbel`), nil},
	{
		Matmul, strings.Fields(`gemm gemv matmul marlin machete xmma wvsplitk splitkreduce scaled_mm`),
		regexp.MustCompile(`^(cijk_|nvjet|bmm_|fused_moe_kernel|triton_tem_.*mm)`),
	},
}

// Operator is a kernel's short name and kind.
type Operator struct {
	Name string
	Kind Kind
}

// Parse reads a kernel's name, which may be a whole C++ signature.
func Parse(signature string) Operator {
	o := Operator{Name: shortName(signature), Kind: Other}
	// The arguments' types can name anything, so they count only for a generic wrapper.
	text := strings.ToLower(o.Name)
	if strings.HasPrefix(text, "cutlass::") {
		text = strings.ToLower(signature)
	}
	holds := func(word string) bool { return strings.Contains(text, word) }
	for _, sign := range signs {
		if slices.ContainsFunc(sign.words, holds) || (sign.pattern != nil && sign.pattern.MatchString(text)) {
			o.Kind = sign.kind
			break
		}
	}
	return o
}

// shortName drops a C++ signature's return type, template arguments and parameters.
func shortName(signature string) string {
	var bare strings.Builder
	depth := 0
	for _, r := range strings.ReplaceAll(signature, "(anonymous namespace)::", "") {
		switch {
		case r == '(' || (r == '<' && depth < parenthesis):
			depth += weight(r)
		case r == ')' || (r == '>' && depth < parenthesis):
			depth = max(depth-weight(r), 0)
		case depth == 0 && bare.Len() < 4*longestName:
			bare.WriteRune(r)
		}
	}
	name := strings.TrimSpace(bare.String())
	name = name[strings.LastIndexByte(name, ' ')+1:]
	return strings.Clone(strings.ToValidUTF8(name[:min(len(name), longestName)], ""))
}

// parenthesis is the depth that one adds. Inside it, < and > may be comparisons.
const parenthesis = 1 << 20

func weight(bracket rune) int {
	if bracket == '(' || bracket == ')' {
		return parenthesis
	}
	return 1
}
