package event

import "encoding/binary"

// MaxLayers and MaxExperts bound a Table and the slots of an instance. They are several times the largest model's.
const (
	MaxLayers  = 512
	MaxExperts = 1 << 14
)

// Table is one rank's numbers for each layer of experts.
type Table struct {
	Rank, Layers int64
	// Cells holds the numbers as varints, layer after layer.
	Cells []byte
}

// NewTable packs numbers that are not negative, of which each layer has as many.
func NewTable(rank, layers int64, numbers []int64) Table {
	cells := make([]byte, 0, 2*len(numbers))
	for _, number := range numbers {
		cells = binary.AppendUvarint(cells, uint64(number))
	}
	return Table{Rank: rank, Layers: layers, Cells: cells}
}

// Numbers returns the numbers layer after layer, or nil if the table is empty or damaged.
func (t Table) Numbers() (numbers []int64) {
	for rest := t.Cells; len(rest) > 0; {
		number, size := binary.Uvarint(rest)
		if size <= 0 || int64(number) < 0 {
			return nil
		}
		numbers, rest = append(numbers, int64(number)), rest[size:]
	}
	if t.Layers <= 0 || int64(len(numbers))%t.Layers != 0 {
		return nil
	}
	return numbers
}
