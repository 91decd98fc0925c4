package torch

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
