package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	incidentStep  = 250 * time.Millisecond
	incidentTrace = "4bf92f3577b34da6a3ce929d0e0e4736"
)

var incidentStart = time.Date(2026, 12, 1, 14, 0, 0, 0, time.Local)

type incidentRequest struct {
	id, model          string
	ref, output, steps int
}

// incident returns the recorder's lines for each step of ten minutes of a server that runs two requests at once.
// The model acme gets a request of one second every five. The model globex gets two of 150 s, from 200 s
// and from 300 s on, so that the batch is full and the others queue from 300 s to 350 s.
func incident(start time.Time) (steps []string) {
	var waiting, running []*incidentRequest
	for i := range int(10 * time.Minute / incidentStep) {
		var out strings.Builder
		since := time.Duration(i) * incidentStep
		now := start.Add(since).UnixNano()
		line := func(after time.Duration, format string, args ...any) {
			fmt.Fprintf(&out, `{"t":%d,"k":%s}`+"\n", now+int64(after), fmt.Sprintf(format, args...))
		}
		if second := int(since.Seconds()); since%(5*time.Second) == 0 {
			r := &incidentRequest{id: fmt.Sprintf("chatcmpl-order-%03d", second), model: "acme", ref: i + 1, output: 4}
			if second == 200 || second == 300 {
				r.model, r.output = "globex", 600
			}
			caller := ""
			if second == 310 {
				caller = `,"traceparent":"00-` + incidentTrace + `-00f067aa0ba902b7-01"`
			}
			line(1000, `"arrived","start":%d,"id":%q,"n":1%s`, now, r.id, caller)
			line(2000, `"queued","id":%q,"prompt":10,"model":%q`, r.id, r.model)
			waiting = append(waiting, r)
		}
		var names, tokens, refs, computed []string
		for ; len(waiting) > 0 && len(running) < 2; waiting = waiting[1:] {
			running, tokens = append(running, waiting[0]), append(tokens, "10")
			names = append(names, fmt.Sprintf("[%d,%q,10,0]", waiting[0].ref, waiting[0].id))
		}
		for _, r := range running {
			refs, computed = append(refs, fmt.Sprint(r.ref)), append(computed, fmt.Sprint(min(r.steps, 1)*(9+r.steps)))
		}
		if len(running) > 0 {
			line(4000, `"scheduled","start":%d,"waiting":%d,"running":%d,"kv":0.01,"names":[%s],"tokens":[%s],"refs":[%s],"computed":[%s]`,
				now+3000, len(waiting), len(running), strings.Join(names, ","), strings.Join(tokens, ","),
				strings.Join(refs, ","), strings.Join(computed, ","))
			line(incidentStep-3000, `"executed","start":%d`, now+4000)
		}
		var left []*incidentRequest
		for _, r := range running {
			if r.steps++; r.steps < r.output {
				left = append(left, r)
				continue
			}
			line(incidentStep-2000, `"finished","id":%q,"reason":"length","output":%d`, r.id, r.output)
			line(incidentStep-2000, `"responded","id":%q,"reason":"length","output":%d`, r.id, r.output)
		}
		running, steps = left, append(steps, out.String())
	}
	return steps
}

// writeRun writes one start of that server into a folder, and returns the file.
func writeRun(t *testing.T, dir string, start time.Time, steps []string) string {
	t.Helper()
	run := start.UTC().Format("20060102T150405Z") + "_0000abcd"
	header := fmt.Sprintf(`{"t":%d,"k":"header","format":"servingtrace-recorder","version":1,"engine":"vllm",`+
		`"engine_version":"0.10.2","run":%q,"host":"pod","pid":7,"stream":1}`+"\n", start.UnixNano(), run)
	path := filepath.Join(dir, "servingtrace-"+run+"-7-1-000001.jsonl")
	require.NoError(t, os.WriteFile(path, []byte(header+strings.Join(steps, "")), 0o600))
	return path
}

func writeIncident(t *testing.T) string {
	t.Helper()
	return filepath.Dir(writeRun(t, t.TempDir(), incidentStart, incident(incidentStart)))
}
