package state

import (
	"context"
	"slices"
)

func (s *Store) load(ctx context.Context, migrate Migration, restore func(map[string]Record) error) error {
	if err := s.connect(ctx); err != nil {
		return err
	}
	s.parts = map[string][]string{}
	names, err := s.loadIndex(ctx, migrate)
	if err != nil {
		return err
	}
	records := map[string]Record{}
	for _, name := range names {
		if records[name], err = s.loadRecord(ctx, name); err != nil {
			return err
		}
	}
	return restore(records)
}

func (s *Store) loadIndex(ctx context.Context, migrate Migration) (names []string, err error) {
	index, err := s.client.Get(ctx, indexKey)
	switch {
	case err != nil:
		return nil, err
	case index == nil:
		// An empty index tells the next start that there was one before it.
		s.fresh = true
		var w write
		w.set(indexKey, names)
		return nil, w.commit(ctx, s.client)
	case len(index) > 0 && index[0] == gobVersion:
		if err := Part(index).DecodeFormat2(&names); err != nil {
			return nil, err
		}
		return names, s.migrate(ctx, names, migrate)
	}
	err = Part(index).Decode(&names)
	return names, err
}

// migrate rewrites all records in one transaction.
func (s *Store) migrate(ctx context.Context, names []string, migrate Migration) error {
	var w write
	for _, name := range names {
		old, err := s.client.Get(ctx, recordKey(name))
		if err != nil {
			return err
		}
		changes, err := migrate(old)
		if err != nil {
			return err
		}
		w.set(recordKey(name), w.change(name, nil, changes))
	}
	w.set(indexKey, names)
	return w.commit(ctx, s.client)
}

func (s *Store) loadRecord(ctx context.Context, name string) (Record, error) {
	list, err := s.client.Get(ctx, recordKey(name))
	if err != nil {
		return nil, err
	}
	var parts []string
	if err := Part(list).Decode(&parts); err != nil {
		return nil, err
	}
	record := make(Record, len(parts))
	for _, part := range parts {
		if record[part], err = s.client.Get(ctx, partKey(name, part)); err != nil {
			return nil, err
		}
	}
	slices.Sort(parts)
	s.parts[name] = parts
	return record, nil
}
