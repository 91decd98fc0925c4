package torch

import "bytes"

// role is what an event says about steps.
type role uint8

const (
	ignored role = iota

	// The events from which steps are made, most telling first.
	vllmMarker
	sglangMarker
	runnerFrame
	prepareScope

	// Host events that are placed by time.
	forwardSign
	finishScope
	sampleCall
	schedulePass
	engineStep
	hostRoles

	launchCall
	kernelRun
	copyRun
	flowStart
	flowEnd
)

var scopeRoles = map[string]role{
	"Preprocess": prepareScope, "gpu_model_runner: preprocess": prepareScope, "prepare input": prepareScope,
	"Forward": forwardSign, "gpu_model_runner: forward": forwardSign, "forward": forwardSign,
	"Postprocess": finishScope, "gpu_model_runner: postprocess": finishScope, "post process": finishScope,
	"Sample": sampleCall, "gpu_model_runner: sample": sampleCall, "sample_token": sampleCall,
	"Bookkeep": finishScope, "Draft": finishScope, "EPLB": finishScope, "draft_token": finishScope,
}

func roleOf(e *entry) role {
	switch string(e.phase) {
	case "X":
	case "s", "f":
		if string(e.name) != "torch_to_npu" {
			return ignored
		}
		if e.phase[0] == 's' {
			return flowStart
		}
		return flowEnd
	default:
		return ignored
	}
	switch string(e.category) {
	case "python_function":
		return frameRole(e.name)
	case "user_annotation", "cpu_op": // Ascend files scopes under cpu_op.
		return annotationRole(e.name)
	case "cuda_runtime", "cuda_driver":
		return launchCall
	case "kernel":
		return kernelRun
	case "gpu_memcpy", "gpu_memset":
		return copyRun
	case "":
		if e.task {
			return kernelRun
		}
	}
	return ignored
}

func annotationRole(name []byte) role {
	switch {
	case bytes.HasPrefix(name, []byte("execute_")):
		return vllmMarker
	case bytes.HasPrefix(name, []byte("step[")):
		return sglangMarker
	}
	return scopeRoles[string(name)]
}

// frameRole reads a name of the form "<file>(<line>): <function>".
func frameRole(name []byte) role {
	at := bytes.LastIndexByte(name, ' ')
	in := func(file string) bool { return bytes.Contains(name[:max(at, 0)], []byte(file)) }
	when := func(holds bool, r role) role {
		if holds {
			return r
		}
		return ignored
	}
	switch string(name[at+1:]) {
	case "execute_model":
		// The marker of later versions wraps just this call.
		return when(in("model_runner"), runnerFrame)
	case "set_forward_context":
		return forwardSign
	case "_prepare_inputs", "prepare_inputs":
		return when(in("model_runner"), forwardSign)
	case "sample_tokens", "_sample", "sample":
		return when(in("model_runner"), sampleCall)
	case "forward":
		return when(in("/sampler.py("), sampleCall)
	case "schedule":
		return when(in("/scheduler.py("), schedulePass)
	case "step":
		return when(in("engine/core.py("), engineStep)
	}
	return ignored
}
