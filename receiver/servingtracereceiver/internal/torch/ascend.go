package torch

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"sort"

	"github.com/servingtrace/servingtrace/internal/kernel"
)

// connectionBit keeps the numbers of CANN's calls apart from those of flows.
const connectionBit = 1 << 63

// idleTask matches the types of task that only order other tasks, and the pieces into which HCCL splits a collective.
var idleTask = regexp.MustCompile(`(?i)wait|record|event|notify|write.value|place.holder|profiling|` +
	`^(stream|label|model)_|^(nop|sdma|rdma.?send|reduce.inline)$`)

// ascend is what only Ascend's traces need in order to link a task to its launch.
type ascend struct {
	// flows gives the launch of a task, by the task's place.
	flows map[uint64]uint64
	// graphs holds the replays of graphs, and graphEnds the times at which the waits for them ended.
	graphs    []graph
	graphEnds []int64
	// idleTypes remembers what idleTask said.
	idleTypes map[uint64]bool
}

// graph is one replay. Its tasks have no flow.
type graph struct {
	start             int64
	place, connection uint64
}

// ascendRole tells what an event without a category is.
func ascendRole(e *entry) role {
	switch {
	case string(e.taskType) == "MODEL_EXECUTE":
		return graphStart
	case e.taskType != nil:
		return taskRun
	case e.collective, bytes.HasPrefix(e.name, []byte("hcom_")):
		return collectiveRun
	case e.hostCall && e.connection != nil:
		return cannCall
	}
	return ignored
}

func (c *capture) addAscend(r role, times interval) {
	e := &c.entry
	place := e.place(times.start)
	switch r {
	case flowStart:
		c.addLaunch(times.start, identifier(e.id), expectsKernel)
	case flowEnd:
		c.flows[place] = identifier(e.id)
		c.kept += flowCost
	case cannCall:
		c.addLaunch(times.start, identifier(e.connection)|connectionBit, expectsNothing)
	case graphStart:
		c.graphs = append(c.graphs, graph{times.start, place, identifier(e.connection) | connectionBit})
		c.kept += spanCost
	case collectiveRun:
		c.addWork(work{interval: times, correlation: place, operator: c.operatorOf(collectiveName(e.name)), class: collective})
	default:
		c.addTask(work{interval: times, correlation: place})
	}
}

func (c *capture) addTask(w work) {
	e := &c.entry
	key := hash(e.taskType)
	isIdle, known := c.idleTypes[key]
	if !known {
		isIdle = idleTask.Match(e.taskType)
		c.idleTypes[key] = isIdle
		c.kept += flowCost
	}
	switch {
	case isIdle:
		w.class = idle
	case bytes.HasPrefix(e.name, []byte("MEMCPY")):
		w.class = copying
	default:
		w.operator = c.operatorOf(collectiveName(e.name))
	}
	if string(e.taskType) == "MODEL_WAIT_COMPLETE" {
		c.graphEnds = append(c.graphEnds, w.end)
		c.kept += flowCost
	}
	c.addWork(w)
}

// collectiveName drops the serial number from a name like hcom_allReduce__586_0_1.
func collectiveName(name []byte) []byte {
	if bytes.HasPrefix(name, []byte("hcom_")) {
		return bytes.TrimRight(name, "_0123456789")
	}
	return name
}

// dropRepeatedCollectives keeps a collective that runs as a kernel from counting twice:
// the trace shows it among the tasks, and again in its lane for communication.
func (c *capture) dropRepeatedCollectives() {
	var collectives []*work
	for _, w := range c.work.all {
		if w.class == collective {
			collectives = append(collectives, w)
		}
	}
	if len(collectives) == 0 {
		return
	}
	for _, w := range c.work.all {
		if w.class != computing || c.operators[w.operator].Kind != kernel.Communication {
			continue
		}
		middle := w.start + w.length()/2
		i := sort.Search(len(collectives), func(i int) bool { return collectives[i].start > middle }) - 1
		if i < 0 || !collectives[i].holds(middle) {
			continue
		}
		w.class = idle
		if collectives[i].launch == none {
			collectives[i].launch = w.launch
		}
	}
}

// linkGraphs gives the tasks of each replay to the call that started it.
func (c *capture) linkGraphs(t *timeline) {
	slices.SortFunc(c.graphs, func(a, b graph) int { return cmp.Compare(a.start, b.start) })
	slices.Sort(c.graphEnds)
	next, launch, end := 0, none, int64(0)
	// before is the launch of the last task that has a flow.
	before := none
	for _, w := range c.work.all {
		for ; next < len(c.graphs) && c.graphs[next].start <= w.start; next++ {
			launch, end = c.launchOfGraph(c.graphs[next], before, t), c.endOfGraph(c.graphs[next])
			before = none
		}
		switch {
		case w.launch != none:
			before = w.launch
		case launch != none && w.start < end:
			w.launch = launch
			c.launches.at(int(launch)).answered = true
		}
	}
}

// launchOfGraph falls back on the task before the replay, which copied its inputs: the
// trace may lack CANN's calls, or show them on the thread of torch_npu's task queue.
func (c *capture) launchOfGraph(g graph, before int32, t *timeline) int32 {
	for _, call := range []int32{c.findLaunch(c.flows[g.place], none), c.findLaunch(g.connection, none)} {
		if call == none {
			continue
		}
		l := c.launches.at(int(call))
		l.answered = false
		if t.slotOf(l).where != onOtherThread {
			l.expects = expectsKernel
			return call
		}
		l.expects = expectsNothing
	}
	if before != none && t.slotOf(c.launches.at(int(before))).where == inStep {
		return before
	}
	return none
}

// endOfGraph returns a time after all work if the trace shows no wait for the replay.
func (c *capture) endOfGraph(g graph) int64 {
	if i, _ := slices.BinarySearch(c.graphEnds, g.start); i < len(c.graphEnds) {
		return c.graphEnds[i]
	}
	return never
}
