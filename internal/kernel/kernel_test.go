package kernel

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestKernelNamesAndKinds(t *testing.T) {
	for signature, want := range map[string]Operator{
		"void flash::flash_fwd_kernel<Traits<128, cutlass::gemm::Shape>>(Params)": {"flash::flash_fwd_kernel", Attention},
		"void cutlass::Kernel2<cutlass_80_bf16_gemm_32x32>(Params)":               {"cutlass::Kernel2", Matmul},
		"void vllm::reshape_and_cache_flash_kernel<half>(half const*)":            {"vllm::reshape_and_cache_flash_kernel", Other},
		"std::enable_if<((8)>(0)), void>::type vllm::rms_norm<half>(gemm*)":       {"vllm::rms_norm", Other},
		"void (anonymous namespace)::multimem_all_reduce_kernel<16>(int)":         {"multimem_all_reduce_kernel", Communication},
		"triton_red_fused_add_addmm_mean_0":                                       {"triton_red_fused_add_addmm_mean_0", Other},
		"aiter::mla_decode":                                                       {"aiter::mla_decode", Attention},
		"moe_allto_all":                                                           {"moe_allto_all", Communication},
		"formlayout":                                                              {"formlayout", Other},
		"TopPSamplingFromProbKernel":                                              {"TopPSamplingFromProbKernel", Sampling},
	} {
		assert.Equal(t, want, Parse(signature))
	}
}
