package torch

import "sort"

const chunkLength = 1 << 12

// list holds millions of items. Unlike a slice it grows without copying, which
// would double the peak of memory.
type list[T any] struct {
	chunks []*[chunkLength]T
	length int
}

func (l *list[T]) add(item T) {
	if l.length%chunkLength == 0 {
		l.chunks = append(l.chunks, new([chunkLength]T))
	}
	l.length++
	*l.at(l.length - 1) = item
}

func (l *list[T]) at(i int) *T { return &l.chunks[i/chunkLength][i%chunkLength] }

// all visits the items in order.
func (l *list[T]) all(yield func(int, *T) bool) {
	for i := range l.length {
		if !yield(i, l.at(i)) {
			return
		}
	}
}

// sort orders the items in place.
func (l *list[T]) sort(less func(a, b *T) bool) { sort.Sort(sortable[T]{l, less}) }

type sortable[T any] struct {
	*list[T]
	less func(a, b *T) bool
}

func (s sortable[T]) Len() int           { return s.length }
func (s sortable[T]) Less(i, j int) bool { return s.less(s.at(i), s.at(j)) }
func (s sortable[T]) Swap(i, j int)      { *s.at(i), *s.at(j) = *s.at(j), *s.at(i) }
