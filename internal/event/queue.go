package event

import (
	"bytes"
	"encoding/gob"
	"errors"
	"slices"
)

// Queue is events that can be stored. Gob alone would repeat the shared ids with every list.
type Queue []Event

type storedQueue struct {
	// Events lack their lists' ids. Those of the n-th list are Tables[TableOf[n]].
	Events  []Event
	Tables  [][]byte
	TableOf []int
}

// GobEncode implements gob.GobEncoder.
func (q Queue) GobEncode() ([]byte, error) {
	if len(q) == 0 {
		return nil, nil
	}
	stored := storedQueue{Events: slices.Clone(q)}
	// Ids that begin at one address differ only in how far they go.
	tables := map[*byte]int{}
	for i := range stored.Events {
		m := stored.Events[i].Members
		if m == nil {
			continue
		}
		table, known := tables[&m.IDs[0]]
		if !known {
			table, tables[&m.IDs[0]], stored.Tables = len(stored.Tables), len(stored.Tables), append(stored.Tables, nil)
		}
		if len(m.IDs) > len(stored.Tables[table]) {
			stored.Tables[table] = m.IDs
		}
		stored.Events[i].Members, stored.TableOf = &Members{Entries: m.Entries}, append(stored.TableOf, table)
	}
	var data bytes.Buffer
	err := gob.NewEncoder(&data).Encode(stored)
	return data.Bytes(), err
}

// GobDecode implements gob.GobDecoder.
func (q *Queue) GobDecode(data []byte) error {
	var stored storedQueue
	if len(data) > 0 {
		if err := gob.NewDecoder(bytes.NewReader(data)).Decode(&stored); err != nil {
			return err
		}
	}
	tableOf := stored.TableOf
	for _, e := range stored.Events {
		if e.Members == nil {
			continue
		}
		if len(tableOf) == 0 || uint(tableOf[0]) >= uint(len(stored.Tables)) {
			return errors.New("a stored list has no ids")
		}
		if e.Members.IDs, tableOf = stored.Tables[tableOf[0]], tableOf[1:]; !e.Members.Valid() {
			return errors.New("a stored list is damaged")
		}
	}
	*q = stored.Events
	return nil
}
