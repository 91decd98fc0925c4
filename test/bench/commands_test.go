//go:build e2e && linux

package bench

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/servingtrace/servingtrace/internal/testkit/busy"
)

var release = flag.String("release", "", "the servingtrace binary of an earlier release, to compare with")

// job is a command line. Its words in capitals are filled in.
type job struct {
	name, command string
	// newFlags are added for this version only, and isNew is whether the release lacks the command.
	newFlags string
	isNew    bool
}

var jobs = []job{
	{name: "summary", command: "export INPUT"},
	{name: "grpc", command: "export INPUT --endpoint GRPC --protocol grpc", newFlags: "--max-rate 0"},
	{name: "http", command: "export INPUT --endpoint HTTP --protocol http/protobuf", newFlags: "--max-rate 0"},
	{name: "jaeger", command: "export INPUT --endpoint GRPC --protocol jaeger", newFlags: "--max-rate 0"},
	// The release never paced. This rate cuts the spans into pieces as the default does, but hardly waits.
	{name: "paced", command: "export INPUT --endpoint GRPC --protocol grpc", newFlags: "--max-rate 1e6"},
	{name: "file", command: "export INPUT --output OUTPUT"},
	{name: "report", command: "report INPUT --out OUTPUT"},
	{name: "compare", command: "compare INPUT OTHER"},
	{name: "explain", command: "explain INPUT ID", isNew: true},
	{name: "top", command: "top INPUT", isNew: true},
	{name: "predict", command: "predict OPEN --load 1.5", isNew: true},
	{name: "tune", command: "tune OPEN --slo ttft=2s,tpot=100ms", isNew: true},
}

// subject holds the recordings that the jobs read, by their words. Each is written when a job first needs it.
// OTHER is INPUT with another seed. In OPEN the requests come at random, and nearly fill the batch.
type subject map[string]func() files

func generated(b *testing.B, l busy.Load, times int) subject {
	l.Seed, l.Duration = *seed, time.Duration(times)*l.Duration
	other, open := l, l
	other.Seed++
	open.Rate = float64(l.Batch) / l.MeanTokens / 0.03
	lazily := func(l busy.Load) func() files { return sync.OnceValue(func() files { return write(b, l) }) }
	return subject{"INPUT": lazily(l), "OTHER": lazily(other), "OPEN": lazily(open)}
}

// subjects also returns what the release reads, which is nil if it can read neither this format nor a like one.
func (in input) subjects(b *testing.B, times int) (now, before subject) {
	now = generated(b, in.load, times)
	switch {
	case in.load.Format == busy.RecorderV2:
		in.load.Format = busy.RecorderV1
		return now, generated(b, in.load, times)
	case in.isNew:
		return now, nil
	}
	return now, now
}

// BenchmarkCommands times each command that reads a recording, as INPUT/SIZE/JOB.
func BenchmarkCommands(b *testing.B) {
	to := startSinks(b)
	runJobs := func(b *testing.B, now, before subject, lacks []string) {
		for _, j := range jobs {
			if !slices.Contains(lacks, j.name) {
				b.Run(j.name, func(b *testing.B) { j.measure(b, now, before, to) })
			}
		}
	}
	for _, in := range inputs {
		for i, size := range []string{"usual", "tenfold"} {
			b.Run(in.name+"/"+size, func(b *testing.B) {
				now, before := in.subjects(b, 1+9*i)
				runJobs(b, now, before, in.lacks)
			})
		}
	}
	if *recording != "" {
		dir := func() files { return files{dir: *recording} }
		given := subject{"INPUT": dir, "OTHER": dir}
		b.Run("given/usual", func(b *testing.B) { runJobs(b, given, given, []string{"explain", "predict", "tune"}) })
	}
}

func (j job) measure(b *testing.B, s, ofRelease subject, to sinks) {
	output := filepath.Join(b.TempDir(), "output")
	args := slices.Concat(j.arguments(s, to, output), strings.Fields(j.newFlags))
	var argsOfRelease []string
	if *release != "" && !j.isNew && ofRelease != nil {
		argsOfRelease = j.arguments(ofRelease, to, output)
	}
	var floor, now, before cost
	for b.Loop() {
		for word := range strings.FieldsSeq(j.command) {
			if s[word] != nil {
				floor.scan(b, s[word]().dir)
			}
		}
		now.servingtrace(b, args...)
		require.NoError(b, os.RemoveAll(output))
		if argsOfRelease != nil {
			before.run(b, *release, argsOfRelease...)
			require.NoError(b, os.RemoveAll(output))
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(now.cpu.Seconds()/float64(b.N), "cpu-s")
	b.ReportMetric(now.peakMB, "peak-MB")
	b.ReportMetric(now.over(floor), "x-floor")
	if argsOfRelease != nil {
		b.ReportMetric(before.over(now), "release-x-cpu")
		b.ReportMetric(before.wall.Seconds()/now.wall.Seconds(), "release-x-wall")
		b.ReportMetric(before.peakMB, "release-MB")
	}
}

func (j job) arguments(s subject, to sinks, output string) []string {
	words := strings.Fields(j.command)
	for i, word := range words {
		switch word {
		case "INPUT", "OTHER", "OPEN":
			words[i] = s[word]().dir
		case "ID":
			ids := s["INPUT"]().ids
			words[i] = ids[len(ids)/2]
		case "GRPC":
			words[i] = to.grpc
		case "HTTP":
			words[i] = to.http
		case "OUTPUT":
			words[i] = output
		}
	}
	return words
}
