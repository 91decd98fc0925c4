package requests

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheIndexAnswersAsAMapWould(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	x, want := index{byID: map[string]*Request{}}, map[string]*Request{}
	all := []*Request{{ID: "never put"}}
	for turn := range 10_000 {
		id := fmt.Sprint(turn % 4)
		switch random.IntN(12) {
		case 0:
			want[id] = &Request{ID: id}
			all = append(all, want[id])
			x.put(want[id])
		case 1:
			r := all[max(len(all)-1-random.IntN(8), 0)]
			if x.remove(r); want[r.ID] == r {
				delete(want, r.ID)
			}
		default:
			require.Same(t, want[id], x.member([]byte(id)))
		}
	}
}
