package predict

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/servingtrace/servingtrace/cmd/servingtrace/internal/analysis/records"
)

func routed(count int, host func(i int) int) (requests []*records.Request) {
	for i := range count {
		requests = append(requests, &records.Request{Start: int64(i), Route: &records.Route{Host: fmt.Sprint("pod-", host(i))}})
	}
	return requests
}

func TestRandomRoutingIsNoRollOut(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 100 {
		for _, count := range []int{40, 120, 1000} {
			assert.Empty(t, partTimeHost(routed(count, func(int) int { return random.IntN(8) }), ""))
		}
	}
}

func TestAHostThatJoinsHalfwayIsPartTime(t *testing.T) {
	assert.Equal(t, "pod-1", partTimeHost(routed(100, func(i int) int { return i / 50 * i % 2 }), ""))
}

func TestAHostThatJoinsForASurgeIsPartTime(t *testing.T) {
	requests := routed(1000, func(i int) int { return min(i/100, 1) * i % 2 })
	for i, r := range requests {
		r.Start += int64(min(i, 100)) * 50
	}
	assert.Equal(t, "pod-1", partTimeHost(requests, ""))
}
