package requests_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/servingtrace/servingtrace/internal/event"
	"github.com/servingtrace/servingtrace/internal/measure"
	"github.com/servingtrace/servingtrace/internal/semconv"
	"github.com/servingtrace/servingtrace/processor/servingtraceprocessor/internal/requests"
)

func (r *rig) enterAs(tenant, id string, at int64) {
	r.Arrive(r.detailed(id, at, event.Details{Attributes: []event.Attribute{{Key: semconv.Tenant, Value: tenant}}}))
	r.Queue(r.about(id, at+1))
}

func cacheAt(usage float64) measure.Values {
	return measure.Values{{ID: measure.CacheUsage, Number: usage}}
}

// hold has a request of each tenant run from 20. "w" waits through ten steps of 10 ms, and then takes the first one's place.
func (r *rig) hold(tenants ...string) {
	for i, tenant := range tenants {
		r.enterAs(tenant, fmt.Sprint(i), 10)
	}
	batch := func(n int64) (members []event.Member) {
		for i := range tenants {
			if n == 0 {
				members = append(members, prefill(fmt.Sprint(i)))
			} else {
				members = append(members, decode(fmt.Sprint(i), n))
			}
		}
		return members
	}
	r.step(20, 30, batch(0)...)
	r.enterAs("small", "w", 28)
	for n := int64(1); n <= 10; n++ {
		r.step(20+10*n, 30+10*n, batch(n)...)
	}
	r.step(130, 140, append(batch(11)[1:], prefill("w"))...)
}

func TestAWaitNamesItsCauseAndTheTenantThatHeldIt(t *testing.T) {
	for name, c := range map[string]struct {
		load measure.Values
		want requests.QueueWait
	}{
		"a full batch": {cacheAt(0.1), requests.QueueWait{Cause: "batch_limit", Limit: 4, HeldBy: "big", HeldShare: 0.75}},
		"a full cache": {cacheAt(0.95), requests.QueueWait{Cause: "kv_cache", HeldBy: "big", HeldShare: 0.75}},
		"nothing where the cache's use is unknown": {nil, requests.QueueWait{}},
	} {
		r := newRig(event.Positions)
		r.load = c.load
		r.hold("big", "small", "big", "big")
		w := r.result(t, "w")
		assert.Equal(t, c.want, w.Wait, name)
		assert.Empty(t, w.Blamed(), "%s: no holder stands out", name)
	}
}

func TestTheHoldersShareTheCostOfAWait(t *testing.T) {
	r := newRig(event.Positions)
	r.load = cacheAt(0.95)
	r.hold("a", "b")
	assert.Equal(t, []int64{50 * ms, 50 * ms}, []int64{r.result(t, "0").CostToOthers, r.result(t, "1").CostToOthers})
}

func TestALoneHolderIsBlamedButALoneTenantIsNotNamed(t *testing.T) {
	r := newRig(event.Positions)
	r.load = cacheAt(0.95)
	r.hold("small")
	w := r.result(t, "w")
	assert.Equal(t, "0", w.Blamed())
	assert.Equal(t, requests.QueueWait{Cause: "kv_cache"}, w.Wait)
}

func TestALargeTenantIsFoundAmongManySmallOnes(t *testing.T) {
	r := newRig(event.Positions)
	r.load = cacheAt(0.1)
	var tenants []string
	for i := range 96 {
		tenants = append(tenants, fmt.Sprint("tenant", i))
	}
	for range 32 {
		tenants = append(tenants, "big")
	}
	r.hold(tenants...)
	assert.Len(t, r.Snapshot().Ledgers[0].Groups, 1)
	assert.Equal(t, requests.QueueWait{Cause: "batch_limit", Limit: 128, HeldBy: "big", HeldShare: 0.25}, r.result(t, "w").Wait)
}
