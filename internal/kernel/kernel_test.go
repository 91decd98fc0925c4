package kernel

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestKernelNames(t *testing.T) {
	for signature, want := range map[string]string{
		"void flash::flash_fwd_kernel<Traits<128, cutlass::gemm::Shape>>(Params)": "flash::flash_fwd_kernel",
		"std::enable_if<((8)>(0)), void>::type vllm::rms_norm<half>(gemm*)":       "vllm::rms_norm",
		"void (anonymous namespace)::multimem_all_reduce_kernel<16>(int)":         "multimem_all_reduce_kernel",
	} {
		assert.Equal(t, want, Parse(signature).Name)
	}
}

func TestKernelKinds(t *testing.T) {
	for want, signatures := range map[Kind][]string{
		Attention: {
			"void flash::flash_fwd_kernel<Traits<128, cutlass::gemm::Shape>>(Params)", "aiter::mla_decode",
			"_fwd_kernel", "_fwd_grouped_kernel_stage1", "_fwd_kernel_stage2", "FusedInferAttentionScore",
		},
		Matmul: {
			"void cutlass::Kernel2<cutlass_80_bf16_gemm_32x32>(Params)", "fused_moe_kernel",
			"void fused_moe::run_global<Kernel_sm80<bfloat16_t>>(Params)", "aclnnGroupedMatmulV4_GroupedMatmul",
		},
		Communication: {
			"moe_allto_all", "MoeDistributeDispatchV2", "MoeDistributeCombine", "hcom_allReduce",
			"void deep_ep::intranode::dispatch<8>(int)", "void dispatchKernel<true>(int)",
		},
		Sampling: {"TopPSamplingFromProbKernel", "_topk_topp_kernel", "_gumbel_sample_kernel"},
		Other: {
			"void vllm::reshape_and_cache_flash_kernel<half>(half const*)", "vllm::concat_and_cache_mla_kernel",
			"std::enable_if<((8)>(0)), void>::type vllm::rms_norm<half>(gemm*)", "triton_red_fused_add_addmm_mean_0",
			"at::native::upsample_bicubic2d_out_frame", "_fwd_kernel_ep_scatter_1", "vllm::moe::topkGating",
		},
	} {
		for _, signature := range signatures {
			assert.Equal(t, want, Parse(signature).Kind, signature)
			assert.False(t, Parse(signature).Unknown, signature)
		}
	}
}

func TestANameThatTellsNothingIsOtherAndUnknown(t *testing.T) {
	assert.Equal(t, Operator{Name: "formlayout", Kind: Other, Unknown: true}, Parse("formlayout"))
}
