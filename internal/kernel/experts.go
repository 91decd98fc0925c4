package kernel

import "strings"

// ExpertPart says what an Ascend operator does in a layer of experts.
type ExpertPart uint8

// The values are stored: add new ones at the end.
const (
	NoPart ExpertPart = iota
	// Dispatch sends tokens to their experts' ranks.
	Dispatch
	// Product is one of the experts' matrix products.
	Product
	// Combine fetches the results back.
	Combine
)

// partOf goes by a part of the name in lower case, so that it also finds later versions and fused operators.
func partOf(name string) ExpertPart {
	switch {
	case strings.Contains(name, "moedistributedispatch"):
		return Dispatch
	case strings.Contains(name, "moedistributecombine"):
		return Combine
	case strings.Contains(name, "groupedmatmul"):
		return Product
	}
	return NoPart
}
