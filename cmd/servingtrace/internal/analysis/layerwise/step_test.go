package layerwise

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
)

func entry(name string, microseconds int, children ...string) string {
	return fmt.Sprintf(`{"entry":{"name":%q,"cuda_time_us":%d},"children":[%s]}`, name, microseconds, strings.Join(children, ","))
}

func stepOf(running int, roots ...string) string {
	return fmt.Sprintf(`{"metadata":{"num_running_seqs":%d},"summary_stats":[%s]}`, running, strings.Join(roots, ","))
}

func TestKernelsAreCountedOnceAndTakeTheirModulesKind(t *testing.T) {
	model := entry("Model", 7000,
		entry("Attention(heads=8)", 3000, entry("some_gemm", 2000), entry("ncclDevKernel_AllReduce", 1000)),
		entry("some_gemm", 4000))
	times, _, err := readStep([]byte(stepOf(1, model, model)))
	require.NoError(t, err)
	assert.Equal(t, kernelTimes{"attention": 2, "communication": 1, "matmul": 4}, times)
}

func TestAStepWithoutValidTimesIsRefused(t *testing.T) {
	for section, want := range map[string]string{
		stepOf(1):                      "no GPU kernel time",
		stepOf(1, entry("kernel", -1)): "no valid cuda_time_us",
	} {
		_, _, err := readStep([]byte(section))
		assert.ErrorContains(t, err, want)
	}
}

func TestEachFileIsACellAndABadOneCostsOnlyThat(t *testing.T) {
	text := fmt.Sprintf(`{"context":{"batch_size":2,"prompt_len":64},"prefill":%s,"decode_1":%s,"decode_2":%s}`,
		stepOf(2, entry("kernel", 9000)), stepOf(2, entry("kernel", 3000)), stepOf(1, entry("kernel", 1000)))
	var files []string
	for _, name := range []string{"profiling_bs2_pl64.json", "profiling_bs4_pl64.json"} {
		path := filepath.Join(t.TempDir(), name)
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		files = append(files, path)
	}
	found, failures := Read(files)
	require.Len(t, failures, 1)
	assert.ErrorContains(t, failures[0], "the name does not match")
	require.Len(t, found, 2)
	assert.Equal(t, records.Value(9), found[0].Cells[0].Values[Total])
	assert.Equal(t, records.Value(3), found[1].Cells[0].Values[Total], "only steps with the whole batch count")
	assert.Equal(t, "failed", found[0].Cells[1].NoData.Status)
}
