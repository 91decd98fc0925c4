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
	{
		Communication, strings.Fields(`nccl rccl hccl hcom_ oneccl mscclpp nvshmem allreduce all_reduce allgather all_gather
			reducescatter reduce_scatter alltoall all_toall allto_all all_to_all all2all cross_device_reduce quickreduce
			deep_ep moedistribute moe_distribute moea2a epdispatch epcombine dispatchffncombine`),
		regexp.MustCompile(`^((dispatch|combine)kernel|aivkernel)$`),
	},
	// These are named after what they lie beside, or hold a word below by chance.
	{
		Other, strings.Fields(`reshapeandcache reshape_andcache reshapeand_cache reshape_and_cache concat_and_cache
			upsample downsample resample grid_sample gridsample _ep_scatter _ep_gather`),
		regexp.MustCompile(`^triton_(poi|red|per)_`),
	},
	{
		Attention, strings.Fields(`attention attn fmha flashfwd flash_fwd flashmla flash_mla withpagedkvcache withraggedkvcache
			mergestate merge_state sdpa kernel_mha aiter::pa_ ringmla`),
		// Triton's attention kernels are named only _fwd_kernel and the like.
		regexp.MustCompile(`^(reduce_segments|_fwd_(grouped_)?kernel|(.*[^a-z])?mla([^a-z]|$))`),
	},
	{Sampling, strings.Fields(`sample sampling gumbel topk_topp topktopp top_k_top_p renormprob topkmasklogits`), nil},
	{
		Matmul, strings.Fields(`gemm gemv matmul marlin machete xmma wvsplitk splitkreduce scaled_mm grouped_mm
			fused_moe::run_global fused_moe_kernel fmoe_ ck_moe_stage moe_wna16 batched_triton_kernel`),
		regexp.MustCompile(`^(cijk_|nvjet|bmm_|triton_tem_.*mm)`),
	},
	{Other, strings.Fields(`at::native at_cuda_detail cub:: elementwise norm rms quant cast copy memcpy memset fill
		act_and_mul _and_mul silu gelu relu swiglu rope rotary softmax topk top_k sort argmax reduc sum scan cache embedding
		index gather scatter slice concat transpose transdata routing gating align_block expandinput expertmaps permute
		finalize slot_mapping aclnn`), nil},
}

// Operator is a kernel's short name and kind.
type Operator struct {
	Name string
	Kind Kind
	// Unknown is whether Kind is Other only because the name tells nothing.
	Unknown bool
	Part    ExpertPart
}

// Parse reads a kernel's name, which may be a whole C++ signature.
func Parse(signature string) Operator {
	o := Operator{Name: shortName(signature), Kind: Other, Unknown: true}
	// The arguments' types can name anything, so they count only for a generic wrapper.
	text := strings.ToLower(o.Name)
	if strings.HasPrefix(text, "cutlass::") {
		text = strings.ToLower(signature)
	}
	o.Part = partOf(text)
	holds := func(word string) bool { return strings.Contains(text, word) }
	for _, sign := range signs {
		if slices.ContainsFunc(sign.words, holds) || (sign.pattern != nil && sign.pattern.MatchString(text)) {
			o.Kind, o.Unknown = sign.kind, false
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
