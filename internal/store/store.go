// Package store keeps a component's state in a storage extension: one versioned,
// checksummed record for each engine instance, and an index of them.
package store

import (
	"context"
	"fmt"
	"slices"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/extension/xextension/storage"
)

const (
	indexKey     = "index"
	recordPrefix = "instance/"
)

// Store holds records of type T. A nil Store holds nothing and forgets what it is given.
type Store[T any] struct {
	client  storage.Client
	keys    []string
	fresh   bool
	records encoder[T]
}

// Open returns the store that a storage extension keeps for a component, or
// nil if no extension is named.
func Open[T any](ctx context.Context, host component.Host, extension *component.ID, kind component.Kind, owner component.ID) (*Store[T], error) {
	if extension == nil {
		return nil, nil
	}
	provider, ok := host.GetExtensions()[*extension].(storage.Extension)
	if !ok {
		return nil, fmt.Errorf("storage: %q is not a storage extension listed under service::extensions", extension)
	}
	client, err := provider.GetClient(ctx, kind, owner, "")
	if err != nil {
		return nil, fmt.Errorf("storage: %w", err)
	}
	return &Store[T]{client: client}, nil
}

// Load returns every record. It must come before the first Save.
func (s *Store[T]) Load(ctx context.Context) (map[string]*T, error) {
	records := map[string]*T{}
	if s == nil {
		return records, nil
	}
	index, err := s.client.Get(ctx, indexKey)
	if err != nil {
		return nil, err
	}
	if s.fresh = index == nil; s.fresh {
		return records, s.reindex(ctx, nil)
	}
	if err := decode(index, &s.keys); err != nil {
		return nil, err
	}
	for _, key := range s.keys {
		data, err := s.client.Get(ctx, recordPrefix+key)
		if err != nil {
			return nil, err
		}
		records[key] = new(T)
		if err := decode(data, records[key]); err != nil {
			return nil, err
		}
	}
	return records, nil
}

// Fresh reports whether Load found no trace of an earlier start.
func (s *Store[T]) Fresh() bool {
	return s == nil || s.fresh
}

// Save writes one record, whole or not at all.
func (s *Store[T]) Save(ctx context.Context, key string, record *T) error {
	if s == nil {
		return nil
	}
	data, err := s.records.encode(record)
	if err != nil {
		return err
	}
	write := storage.SetOperation(recordPrefix+key, data)
	if slices.Contains(s.keys, key) {
		return s.client.Batch(ctx, write)
	}
	return s.reindex(ctx, append(slices.Clone(s.keys), key), write)
}

// Delete removes one record.
func (s *Store[T]) Delete(ctx context.Context, key string) error {
	if s == nil {
		return nil
	}
	keys := slices.DeleteFunc(slices.Clone(s.keys), func(k string) bool { return k == key })
	return s.reindex(ctx, keys, storage.DeleteOperation(recordPrefix+key))
}

func (s *Store[T]) reindex(ctx context.Context, keys []string, changes ...*storage.Operation) error {
	index, err := new(encoder[[]string]).encode(&keys)
	if err != nil {
		return err
	}
	if err := s.client.Batch(ctx, append(changes, storage.SetOperation(indexKey, index))...); err != nil {
		return err
	}
	s.keys = keys
	return nil
}

// Close releases the storage.
func (s *Store[T]) Close(ctx context.Context) error {
	if s == nil {
		return nil
	}
	return s.client.Close(ctx)
}
