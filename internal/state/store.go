// Package state keeps a component's state in a storage extension.
//
// The state is a set of records, one for each engine instance. A record is a set of
// named parts, and a save writes only the parts that changed.
package state

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"go.opentelemetry.io/collector/extension/xextension/storage"
)

// Not every storage extension can list its keys. So indexKey holds the names of the
// records, and a record's own key the names of its parts.
const indexKey = "index"

func recordKey(record string) string { return "instance/" + record }

func partKey(record, part string) string { return fmt.Sprintf("part/%q/%s", record, part) }

// Record holds a record's parts by name.
type Record map[string]Part

// Changes holds the new values of some of a record's parts, by name. A nil value deletes the part.
type Changes map[string]any

// Migration returns the parts of a record that was stored in format 2.
type Migration func(old Part) (Changes, error)

// Store holds the records of one component. A nil Store holds nothing and forgets what it is given.
type Store struct {
	provider storage.Extension
	owner    Owner
	file     stateFile

	client storage.Client
	// parts holds the sorted names of each stored record's parts.
	parts              map[string][]string
	fresh, wasSetAside bool
}

// Fresh reports whether Open found no usable trace of an earlier start.
func (s *Store) Fresh() bool { return s == nil || s.fresh }

// WasSetAside reports whether Open found state, and could not use it.
func (s *Store) WasSetAside() bool { return s != nil && s.wasSetAside }

// Save changes a record, or adds it. It writes all of the changes or none.
func (s *Store) Save(ctx context.Context, record string, changes Changes) error {
	if s == nil {
		return nil
	}
	var w write
	before, known := s.parts[record]
	after := w.change(record, before, changes)
	if !known || !slices.Equal(before, after) {
		w.set(recordKey(record), after)
	}
	if !known {
		w.set(indexKey, append(s.records(), record))
	}
	if err := w.commit(ctx, s.client); err != nil {
		return err
	}
	s.parts[record] = after
	return nil
}

// Delete removes a record.
func (s *Store) Delete(ctx context.Context, record string) error {
	if s == nil {
		return nil
	}
	var w write
	for _, part := range s.parts[record] {
		w.remove(partKey(record, part))
	}
	w.remove(recordKey(record))
	w.set(indexKey, slices.DeleteFunc(s.records(), func(name string) bool { return name == record }))
	if err := w.commit(ctx, s.client); err != nil {
		return err
	}
	delete(s.parts, record)
	return nil
}

func (s *Store) records() []string {
	return slices.Sorted(maps.Keys(s.parts))
}

// Close releases the storage.
func (s *Store) Close(ctx context.Context) error {
	if s == nil || s.client == nil {
		return nil
	}
	client := s.client
	s.client = nil
	return client.Close(ctx)
}
