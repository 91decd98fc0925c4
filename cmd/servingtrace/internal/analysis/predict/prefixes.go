package predict

import (
	"slices"
	"strconv"
	"strings"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/simulate"
	"github.com/servingtrace/servingtrace/internal/measure"
)

// lookBack is among how many earlier requests the source of a cache hit is sought.
const lookBack = 256

const guessedPrefixes = "Which requests share a prefix was not recorded, and is guessed from the lengths of their cache hits."

func cachedTokens(r *records.Request) int { return int(r.Get(measure.CachedTokens).Or(0)) }

// setPrefixes says which tokens the load's requests share, and reports whether it had to guess.
func setPrefixes(load *simulate.Load, requests []*records.Request) (guessed bool) {
	if slices.ContainsFunc(requests, func(r *records.Request) bool { return r.Prefix != "" }) {
		readPrefixes(load, requests)
	} else {
		guessed = guessPrefixes(load, requests)
	}

	// What the first user of a sequence found in the cache was there before the recording.
	seen := map[int]bool{}
	for i, r := range requests {
		from := 0
		for _, segment := range load.Requests[i].Prefix {
			if cached := cachedTokens(r); !seen[segment.Sequence] && cached > from {
				load.Warm = append(load.Warm, simulate.Segment{Sequence: segment.Sequence, End: min(segment.End, cached)})
			}
			seen[segment.Sequence], from = true, segment.End
		}
	}
	return guessed
}

// readPrefixes reads serving.request.prefix, up to any part that makes no sense.
func readPrefixes(load *simulate.Load, requests []*records.Request) {
	type name struct{ host, id string }
	sequences := map[name]int{}
	for i, r := range requests {
		request, from := &load.Requests[i], 0
		for part := range strings.SplitSeq(r.Prefix, ",") {
			id, digits, _ := strings.Cut(part, ":")
			end, err := strconv.Atoi(digits)
			if end = min(end, request.Prompt+request.Output); err != nil || end <= from {
				break
			}
			key := name{entryHost(r), id}
			if _, known := sequences[key]; !known {
				sequences[key] = len(sequences)
			}
			request.Prefix = append(request.Prefix, simulate.Segment{Sequence: sequences[key], End: end})
			from = end
		}
	}
}

// guessPrefixes takes hits of the same length to be of the same prefix. It reports whether there was a hit.
func guessPrefixes(load *simulate.Load, requests []*records.Request) bool {
	type hit struct {
		host   string
		tokens int
	}
	prefixes := map[hit][]simulate.Segment{}
	for i, r := range requests {
		key := hit{entryHost(r), cachedTokens(r)}
		if key.tokens == 0 {
			continue
		}
		if prefixes[key] == nil {
			prefix := []simulate.Segment{{Sequence: len(prefixes), End: key.tokens}}
			if source := sourceOfHit(load, requests, i); source != nil {
				prefix = slices.Concat(source.Prefix, prefix)
				source.Prefix = prefix
			}
			prefixes[key] = prefix
		}
		load.Requests[i].Prefix = prefixes[key]
	}
	return len(prefixes) > 0
}

// sourceOfHit returns the earlier request that most likely computed what a request hit, or nil.
// That is the latest one that was long enough and shares nothing yet, or else the latest that shares less.
func sourceOfHit(load *simulate.Load, requests []*records.Request, index int) (source *simulate.Request) {
	hitter := requests[index]
	for i := index - 1; i >= max(index-lookBack, 0); i-- {
		earlier := &load.Requests[i]
		length := earlier.Prompt
		if requests[i].End <= hitter.Start {
			length += earlier.Output - 1
		}
		switch {
		case length < cachedTokens(hitter) || entryHost(requests[i]) != entryHost(hitter):
		case len(earlier.Prefix) == 0:
			return earlier
		case source == nil && earlier.Prefix[len(earlier.Prefix)-1].End < cachedTokens(hitter):
			source = earlier
		}
	}
	return source
}
