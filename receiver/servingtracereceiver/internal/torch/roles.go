package torch

import "bytes"

// role is what an event says about steps.
type role uint8

const (
	ignored role = iota

	// The events from which steps are made, most telling first.
	vllmMarker
	unknownVLLMMarker
	sglangMarker
	runnerFrame
	prepareScope

	// Host events that are placed by time.
	forwardSign
	finishScope
	sampleCall
	afterSampling
	schedulePass
	engineStep
	hostRoles

	launchCall
	kernelRun
	copyRun
	// undecided is an event of an unknown category whose arguments have not been read.
	undecided
	unknownRun

	// Ascend's events.
	flowStart
	flowEnd
	cannCall
	taskRun
	collectiveRun
	graphStart
)

// ascendFlow is the name of the flows that lead from a launch to its task.
const ascendFlow = "torch_to_npu"

var scopeRoles = map[string]role{
	"Preprocess": prepareScope, "gpu_model_runner: preprocess": prepareScope, "prepare input": prepareScope,
	"Forward": forwardSign, "gpu_model_runner: forward": forwardSign, "forward": forwardSign,
	"Postprocess": finishScope, "gpu_model_runner: postprocess": finishScope, "post process": finishScope,
	"Sample": sampleCall, "gpu_model_runner: sample": sampleCall, "sample_token": sampleCall,
	"Bookkeep": afterSampling, "gpu_model_runner: bookkeep": afterSampling,
	"Draft": afterSampling, "gpu_model_runner: draft": afterSampling, "draft_token": afterSampling,
	"EPLB": afterSampling, "gpu_model_runner: eplb": afterSampling,
}

func roleOf(e *entry) role {
	switch string(e.phase) {
	case "X":
	case "s", "f":
		if string(e.name) != ascendFlow {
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
	case "cuda_runtime", "cuda_driver", "xpu_runtime", "xpu_driver", "privateuse1_runtime", "privateuse1_driver":
		return launchCall
	case "kernel":
		return kernelRun
	case "gpu_memcpy", "gpu_memset":
		return copyRun
	case "gpu_user_annotation", "overhead", "cuda_sync", "cuda_event", "xpu_sync", "Trace", "enqueue", "dequeue":
		return ignored
	}
	return undecided
}

// roleByArguments tells what an event of an unknown category is. Kineto's plugins for other devices
// name their own categories, but link a launch to its work in the same way.
func roleByArguments(e *entry) role {
	switch {
	case len(e.category) == 0:
		return ascendRole(e)
	case e.correlation == nil:
		return ignored
	case e.onStream && !bytes.HasSuffix(e.category, []byte("_runtime")) && !bytes.HasSuffix(e.category, []byte("_driver")):
		return unknownRun
	}
	return launchCall
}

func annotationRole(name []byte) role {
	switch {
	case bytes.HasPrefix(name, []byte("execute_")) && bytes.ContainsAny(name, "0123456789"):
		return vllmMarker
	case bytes.HasPrefix(name, []byte("step[")), bytes.HasPrefix(name, []byte("draft step[")):
		return sglangMarker
	}
	return scopeRoles[string(name)]
}

// expectationOf tells from a call's name what the device should show for it.
func expectationOf(call []byte) expectation {
	switch {
	case bytes.Contains(call, []byte("Launch")) && !bytes.Contains(call, []byte("Host")):
		return expectsKernel
	case bytes.Contains(call, []byte("Memcpy")):
		return expectsCopy
	}
	return expectsNothing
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
		return when(in("scheduler.py("), schedulePass)
	case "step", "step_with_batch_queue":
		return when(in("engine/core.py("), engineStep)
	}
	return ignored
}
