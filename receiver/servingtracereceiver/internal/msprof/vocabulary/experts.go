package vocabulary

import (
	"errors"
	"fmt"

	"github.com/go-faster/jx"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/receiver/servingtracereceiver/internal/msprof/row"
)

// The fields of MindIE's rows on experts, which have no name.
const (
	expertTotals  = "expert_hot"
	expertRouting = "expert_routing"
)

// mostTokens keeps sums of counts from overflowing.
const mostTokens = 1 << 44

func isAboutExperts(r *row.Row) bool {
	return len(r.Name) == 0 && (r.Has(expertTotals) || r.Has(expertRouting))
}

// IsOfRank reports whether only a MindIE worker writes such a row. Its siblings are the model's other ranks.
func IsOfRank(r *row.Row) bool {
	switch string(r.Name) {
	case "DeserializeRequests", "GetInputMetadata":
		return true
	case "forward": // vLLM's lists bare ids.
		return firstMemberHas(r, "rid") && !firstMemberHas(r, "iter")
	}
	return isAboutExperts(r)
}

func (t *Translator) mindieExperts(r *row.Row) error {
	kind, key, most := event.ExpertsCounted, expertTotals, int64(mostTokens)
	if !r.Has(key) {
		kind, key, most = event.ExpertsPlaced, expertRouting, event.MaxExperts-1
	}
	layers, numbers, err := parseTable(r.Raw(key), most)
	if err != nil {
		return fmt.Errorf("%s is no table of layers: %w", key, err)
	}
	rank, ok := r.Number("rank")
	if slots := float64(len(numbers) / layers); !ok || rank < 0 || rank >= event.MaxExperts ||
		(kind == event.ExpertsCounted && (rank+1)*slots > event.MaxExperts) {
		return fmt.Errorf("%s has no rank that can be true", key)
	}
	t.add(kind, r).Details = &event.Details{Table: event.NewTable(int64(rank), int64(layers), numbers)}
	return nil
}

// parseTable reads a list of equally long lists of numbers from 0 to most.
func parseTable(raw jx.Raw, most int64) (layers int, numbers []int64, err error) {
	width := 0
	err = jx.DecodeBytes(raw).Arr(func(d *jx.Decoder) error {
		err := d.Arr(func(d *jx.Decoder) error {
			number, err := d.Int64()
			if numbers = append(numbers, number); err == nil && (number < 0 || number > most) {
				return fmt.Errorf("%d is out of range", number)
			}
			return err
		})
		if layers++; layers == 1 {
			width = len(numbers)
		}
		switch {
		case err != nil:
			return err
		case len(numbers) != layers*width:
			return errors.New("its layers differ in length")
		case layers > event.MaxLayers || width > event.MaxExperts:
			return fmt.Errorf("it has over %d layers or %d experts", event.MaxLayers, event.MaxExperts)
		}
		return nil
	})
	if err == nil && len(numbers) == 0 {
		err = errors.New("it is empty")
	}
	return layers, numbers, err
}
