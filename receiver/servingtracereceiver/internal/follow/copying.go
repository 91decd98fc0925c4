package follow

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/source"
)

// A finished recording that is copied in comes file by file, and must be read
// only when it is all there. Unlike a live engine's, its rows are old when they appear.

const (
	// freshFor is how much older than the lateness and a poll a live engine's first rows can be.
	freshFor = 2 * time.Second
	// copyQuiet is the least time without a change after which a copy is taken to be done.
	copyQuiet = 3500 * time.Millisecond
	// incompleteQuiet replaces it while the recording seems to lack a file.
	incompleteQuiet = time.Minute
	// longestCopy bounds the wait.
	longestCopy = 30 * time.Minute
)

// withoutCopying leaves unassigned the files of each new run that is still being copied in, and returns the rest.
func (f *Follower) withoutCopying(candidates []*file, now time.Time) []*file {
	if !f.settings.Policy.awaitsFiles || f.settings.hurried || len(candidates) == 0 {
		return candidates
	}
	byRun := map[string][]*file{}
	for _, candidate := range candidates {
		byRun[candidate.run] = append(byRun[candidate.run], candidate)
	}
	for _, in := range f.instances {
		for _, member := range in.files {
			// Another engine's copy may come into a folder that is being read.
			if slices.ContainsFunc(byRun[member.run], func(c *file) bool { return c.process.Host == member.process.Host }) {
				delete(byRun, member.run)
			}
		}
	}
	copying := map[string]bool{}
	for run, files := range byRun {
		copying[run] = !slices.ContainsFunc(files, f.isLiveOrSettled) && f.isStillComing(files, now)
	}
	return slices.DeleteFunc(candidates, func(candidate *file) bool {
		if copying[candidate.run] {
			f.unassigned = append(f.unassigned, candidate)
		}
		return copying[candidate.run]
	})
}

// isLiveOrSettled reports whether a file was there at the start, or shows that an engine is writing it.
func (f *Follower) isLiveOrSettled(candidate *file) bool {
	if candidate.foundAtStart || candidate.firstNewest == 0 {
		return candidate.foundAtStart
	}
	delay := f.settings.Lateness + f.settings.PollInterval
	age := candidate.described.Sub(time.Unix(0, candidate.firstNewest).Add(candidate.offset))
	// An engine whose clock is behind ours still writes a second of rows each second.
	passed := candidate.changed.Sub(candidate.described)
	recorded := time.Duration(candidate.span().To - candidate.firstNewest)
	keepsPace := recorded > 0 && (recorded-passed).Abs() < min(passed/2, delay)
	return age < delay+freshFor || keepsPace
}

// isStillComing reports whether a run's folder has changed too recently for its copy to be done.
func (f *Follower) isStillComing(files []*file, now time.Time) bool {
	folder := filepath.Dir(files[0].path)
	var changes []time.Time
	for _, known := range slices.Concat(files, f.unassigned) {
		// A database that is half there cannot say yet which run it is of.
		isOfRun := known.run == files[0].run || (known.streams == nil && filepath.Dir(known.path) == folder)
		if isOfRun && !known.foundAtStart {
			changes = append(changes, known.found, known.changed)
		}
	}
	slices.SortFunc(changes, time.Time.Compare)
	quiet := copyQuiet
	if seemsIncomplete(files) {
		quiet = incompleteQuiet
	}
	for i := 1; i < len(changes); i++ {
		quiet = max(quiet, min(changes[i].Sub(changes[i-1])+f.settings.PollInterval/2, incompleteQuiet))
	}
	if now.Sub(changes[0]) > longestCopy {
		return false
	}
	return now.Sub(changes[len(changes)-1]) < quiet || holdsGrowingHiddenFile(folder, now)
}

// seemsIncomplete reports whether a run has only one process, a part that follows no other, or a
// series of parts that stops well before the rest.
func seemsIncomplete(files []*file) bool {
	pids, ends, parts := map[int64]bool{}, map[string]int64{}, map[string][]int{}
	var newest int64
	for _, f := range files {
		pids[f.process.PID] = true
		newest = max(newest, f.span().To)
		if series := f.declared.Series; f.declared.Kind == source.Continuous {
			ends[series] = max(ends[series], f.span().To)
			parts[series] = append(parts[series], f.declared.Part)
		}
	}
	for series, numbers := range parts {
		if slices.Max(numbers)-slices.Min(numbers) >= len(numbers) || ends[series] < newest-longGap {
			return true
		}
	}
	lacksScheduler := len(parts) > 0 && !slices.ContainsFunc(files, func(f *file) bool { return f.hasScheduler })
	return len(pids) < 2 || lacksScheduler
}

// holdsGrowingHiddenFile finds the file that rsync writes, and renames when it is whole.
func holdsGrowingHiddenFile(folder string, now time.Time) bool {
	entries, _ := os.ReadDir(folder) // The finder reports a folder that cannot be listed.
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		if !strings.HasPrefix(entry.Name(), ".") {
			return false
		}
		info, err := entry.Info()
		return err == nil && info.Mode().IsRegular() && now.Sub(info.ModTime()).Abs() < incompleteQuiet
	})
}
