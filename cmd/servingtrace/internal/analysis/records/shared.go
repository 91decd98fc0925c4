package records

// mostShared bounds the memory of a reader whose values keep changing, as a tenant's share of a queue does.
const mostShared = 1024

// shared gives equal values one address, as a rule. The zero value is ready for use.
type shared[T comparable] struct {
	last  *T
	known map[T]*T
}

func (s *shared[T]) addressOf(value T) *T {
	if s.last != nil && *s.last == value {
		return s.last
	}
	if s.known == nil || len(s.known) == mostShared {
		s.known = map[T]*T{}
	}
	if s.last = s.known[value]; s.last == nil {
		s.last = new(value)
		s.known[value] = s.last
	}
	return s.last
}
