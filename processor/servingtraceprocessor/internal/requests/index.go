package requests

// index holds the latest request with each id.
type index struct {
	byID map[string]*Request
	// last is the member that was looked up last, or nil.
	last *Request
}

// indexed is a request's place in the index. It is not stored.
type indexed struct {
	held bool
	// follower is the request that was looked up after it last time.
	follower *Request
}

func (x *index) put(r *Request) {
	if earlier := x.byID[r.ID]; earlier != nil {
		earlier.place = indexed{}
	}
	x.byID[r.ID], r.place = r, indexed{held: true}
}

// remove leaves a later request with the same id in place.
func (x *index) remove(r *Request) {
	if r.place.held {
		delete(x.byID, r.ID)
		r.place = indexed{}
	}
}

// member looks up a member of a list, or returns nil. Lists mostly keep their order,
// so the map, which outgrows the CPU's cache with large batches, is seldom needed.
func (x *index) member(id []byte) *Request {
	last := x.last
	if last == nil || !last.place.held {
		x.last = x.byID[string(id)]
	} else if x.last = last.place.follower; x.last == nil || !x.last.place.held || x.last.ID != string(id) {
		x.last = x.byID[string(id)]
		last.place.follower = x.last
	}
	return x.last
}

// followedBy returns r's follower if that is open and has a serial number. r may be nil.
func (r *Request) followedBy(serial uint64) *Request {
	if r == nil {
		return nil
	}
	if next := r.place.follower; next != nil && next.place.held && next.Serial == serial {
		return next
	}
	return nil
}
