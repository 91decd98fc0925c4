// Package simulate runs a load through a model of an engine's schedulers.
//
// Its cost follows arrivals, departures and steps: requests that decode are kept as sums, and are
// looked at one by one only when they join or leave. Times are in seconds.
package simulate

// Load is the requests that a server got. It holds no text.
type Load struct {
	// Requests is in order of arrival, of which the first is at 0.
	Requests []Request
	// Users is how many clients each send their next request Think after the last has ended.
	// Then only the first Users arrivals count. It is 0 for a load that comes whatever the server does.
	Users int
	Think float64
	// Warm lists what the prefix cache holds at the start.
	Warm []Segment
}

// Request is one request of a Load.
type Request struct {
	Arrival float64
	// Prompt and Output are numbers of tokens, at least 1.
	Prompt, Output int
	// MaxOutput is how many tokens its client allowed. If it is less than Output, that counts.
	MaxOutput int
	// Prefix says which tokens it has in common with other requests. Its segments lie end to end from the
	// first token, and can reach into the output. Tokens after them are its own.
	Prefix []Segment
	// Replica is the one that served it, for Routing AsRecorded.
	Replica int
	// Cut is whether it was aborted or not recorded in full. It loads the server, but its latencies do not count.
	Cut bool
	// Interrupted is whether the front end ended it during a step. That step gave it a further token, which nobody got.
	Interrupted bool

	// These are spent outside the scheduler: before it can see the request, after the first and the last
	// token, and between a prefill instance and a decode instance.
	Ingress, FirstTokenDelay, Egress, Handover float64
}

// computedOutput returns how many tokens the server computes for it.
func (r *Request) computedOutput() int {
	if r.Interrupted {
		return r.Output + 1
	}
	return r.Output
}

// Segment says that a request's tokens up to End are those of a sequence. Two requests have the same
// tokens up to a position if they have the same sequence there.
type Segment struct {
	// Sequence counts from 0.
	Sequence int
	End      int
}

// Faster returns the load at a multiple of its rate: the same requests come closer together.
func (l Load) Faster(factor float64) Load {
	l.Requests = append([]Request(nil), l.Requests...)
	for i := range l.Requests {
		l.Requests[i].Arrival /= factor
	}
	return l
}

// WithUsers returns the load as a closed loop. Its users join over the same time as the recorded ones did.
func (l Load) WithUsers(users int) Load {
	recorded := l.Requests
	l.Requests = append([]Request(nil), recorded...)
	for i := range min(users, len(recorded)) {
		l.Requests[i].Arrival = recorded[i*min(l.Users, len(recorded))/users].Arrival
	}
	l.Users = users
	return l
}

// Repeated returns the load again and again until it has at least so many requests.
// The copies share no tokens, so that the cache hits as often as it did.
func (l Load) Repeated(least int) Load {
	once := l.Requests
	last := once[len(once)-1].Arrival
	period := last + last/float64(max(len(once)-1, 1))
	sequences := l.sequences()
	l.Requests = append([]Request(nil), once...)
	for round := 1; len(l.Requests) < least; round++ {
		for _, r := range once {
			r.Arrival += float64(round) * period
			r.Prefix = append([]Segment(nil), r.Prefix...)
			for i := range r.Prefix {
				r.Prefix[i].Sequence += round * sequences
			}
			l.Requests = append(l.Requests, r)
		}
	}
	return l
}

// sequences returns one more than the highest sequence.
func (l Load) sequences() (count int) {
	for i := range l.Requests {
		for _, segment := range l.Requests[i].Prefix {
			count = max(count, segment.Sequence+1)
		}
	}
	for _, segment := range l.Warm {
		count = max(count, segment.Sequence+1)
	}
	return count
}
