package state

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"go.opentelemetry.io/collector/extension/xextension/storage"
)

// write gathers the operations of one transaction.
type write struct {
	operations []*storage.Operation
	// err is the first failure to encode. It fails the commit.
	err error
}

func (w *write) set(key string, value any) {
	part, err := Encode(value)
	w.err = cmp.Or(w.err, err)
	w.operations = append(w.operations, storage.SetOperation(key, part))
}

func (w *write) remove(key string) {
	w.operations = append(w.operations, storage.DeleteOperation(key))
}

// change applies changes to a record that has the sorted parts, and returns the parts that it then has.
func (w *write) change(record string, parts []string, changes Changes) []string {
	parts = slices.Clone(parts)
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		at, stored := slices.BinarySearch(parts, name)
		switch value := changes[name]; {
		case value != nil:
			w.set(partKey(record, name), value)
			if !stored {
				parts = slices.Insert(parts, at, name)
			}
		case stored:
			w.remove(partKey(record, name))
			parts = slices.Delete(parts, at, at+1)
		}
	}
	return parts
}

func (w *write) commit(ctx context.Context, client storage.Client) error {
	if w.err != nil || len(w.operations) == 0 {
		return w.err
	}
	return client.Batch(ctx, w.operations...)
}
