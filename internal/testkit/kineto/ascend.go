package kineto

import (
	"fmt"
	"strings"
)

// The made-up processes of an Ascend trace.
const (
	hostPID          = 42
	hardwarePID      = 800
	communicationPID = 801
	cannPID          = 802
)

// Ascend builds a trace_view.json of process 42. Times are whole microseconds from Base.
type Ascend struct {
	// GraphThread is the thread that replays graphs, if it is not the main one.
	GraphThread int
	events      []string
	links       int
}

func (a *Ascend) add(phase, name string, pid, tid, start int, fields string) {
	a.events = append(a.events, fmt.Sprintf(`{"name": %q, "pid": %d, "tid": %d, "ts": "%d.000", "ph": %q, %s}`,
		name, pid, tid, Base/1000+int64(start), phase, fields))
}

// Add adds a scope or a Python frame of the main thread.
func (a *Ascend) Add(category, name string, start, length int) {
	a.add("X", name, hostPID, hostPID, start, fmt.Sprintf(`"dur": %d, "cat": %q, "args": {}`, length, category))
}

// Task adds work of the device that has no flow.
func (a *Ascend) Task(name, taskType string, stream, start, length int) {
	a.add("X", name, hardwarePID, stream, start,
		fmt.Sprintf(`"dur": %d, "args": {"Task Type": %q, "connection_id": %d}`, length, taskType, a.links))
}

func (a *Ascend) flow(at, pid, tid, start int) {
	a.links++
	fields := fmt.Sprintf(`"id": %d, "cat": "async_npu"`, a.links)
	a.add("s", "torch_to_npu", hostPID, hostPID, at, fields)
	a.add("f", "torch_to_npu", pid, tid, start, fields)
}

// Launch adds a task, and a flow to it from the main thread.
func (a *Ascend) Launch(at int, name, taskType string, stream, start, length int) {
	a.flow(at, hardwarePID, stream, start)
	a.Task(name, taskType, stream, start, length)
}

// AllReduce adds a collective, and the tasks into which HCCL splits it.
func (a *Ascend) AllReduce(at, start, length int) {
	a.flow(at, communicationPID, 0, start)
	a.add("X", fmt.Sprintf("hcom_allReduce__586_%d_1", a.links), communicationPID, 0, start,
		fmt.Sprintf(`"dur": %d, "args": {"connection_id": %d, "alg_type": "MESH-RING"}`, length, a.links))
	a.Task("SDMA", "SDMA", 4, start, length/4)
	a.Task("Notify Wait", "Notify Wait", 4, start+length/4, length/2)
}

// Replay adds the call that replays a graph, and the device's wait for it. Add its work with Task.
func (a *Ascend) Replay(at, start, length int) {
	a.links++
	thread := max(a.GraphThread, hostPID)
	a.add("X", "AscendCL@aclmdlRIExecuteAsync", cannPID, thread, at,
		fmt.Sprintf(`"dur": 5, "args": {"Thread Id": %d, "connection_id": %d}`, thread, a.links))
	a.Task("MODEL_EXECUTE", "MODEL_EXECUTE", 2, start-5, 4)
	a.Task("MODEL_WAIT_COMPLETE", "MODEL_WAIT_COMPLETE", 2, start, length)
}

// JSON returns the file's text.
func (a *Ascend) JSON() []byte { return []byte("[" + strings.Join(a.events, ", ") + "]") }
