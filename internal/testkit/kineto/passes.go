package kineto

import "fmt"

// Run adds a call of some category and name at one time, and the device's work for it at another.
func (tr *Trace) Run(call [2]string, at float64, work [2]string, start, length float64) {
	tr.launches++
	link := fmt.Sprintf(`"correlation": %d`, tr.launches)
	tr.Device = append(tr.Device,
		traceEvent(work[0], work[1], 0, 7, start, length, `"stream": 7, `+link),
		traceEvent(call[0], call[1], tr.PID, tr.PID, at, 1, link))
}

// Copy adds a copy of 5 µs in a direction, HtoD or DtoH.
func (tr *Trace) Copy(at float64, direction string, start float64) {
	tr.Run([2]string{"cuda_runtime", "cudaMemcpyAsync"}, at, [2]string{"gpu_memcpy", "Memcpy " + direction}, start, 5)
}

// Pass adds a marker of 500 µs and a model's work, which begins 200 µs after it: a copy, and for
// each layer a product of some length and 100 µs of attention. It returns the end of that work.
func (tr *Trace) Pass(marker string, start float64, layers int, product float64) (end float64) {
	tr.Mark(marker, start, 500)
	tr.Copy(start+10, "HtoD", start+200)
	end = start + 205
	for i := range layers {
		at := start + 20 + float64(10*i)
		tr.Launch(at, "gemm", end, product)
		// Triton launches through the driver.
		tr.Run([2]string{"cuda_driver", "cuLaunchKernelEx"}, at+5, [2]string{"kernel", "_fwd_kernel"}, end+product, 100)
		end += product + 100
	}
	return end
}

// Sample adds 300 µs of generic kernels and the fetching of the tokens. It returns the end of that work.
func (tr *Trace) Sample(at, start float64) (end float64) {
	tr.Launch(at, "softmax", start, 200)
	tr.Launch(at+10, "argmax", start+200, 100)
	tr.Copy(at+20, "DtoH", start+300)
	return start + 305
}
