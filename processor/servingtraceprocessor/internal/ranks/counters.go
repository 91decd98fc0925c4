package ranks

import "math"

// A rank has two counters, for prefill and for decode. Each writes its running totals at every 8th pass of its
// kind, and both can be set to zero at any time. A row says neither whose it is nor that there was a reset.
// So each row gets the explanation that costs least, together with the best ones of the next few rows.

const (
	passesPerRow = 8
	lookAhead    = 3

	// The costs are in the unit of surprise: an explanation that is e times less likely costs 1 more.
	unknownRiseCost = 1
	// mostRiseCost leaves a sudden change of the load cheaper than a second counter.
	mostRiseCost   = 5
	resetCost      = 4
	newCounterCost = 8
	// keptTotalsCost is for a counter that goes on although the other seemed to be reset.
	keptTotalsCost = 2
	// wrongPassesCost is for an explanation that the count of passes speaks against. Rows of passes can be lost.
	wrongPassesCost = 6
)

// totalsRow is one row of running totals.
type totalsRow struct {
	At     int64
	Layers int
	Totals []int64
	// Passes is how many were recorded since the rank's row before.
	Passes int64
}

// counter is what is known of one of the two.
type counter struct {
	// At is the time of its last row, or zero.
	At     int64
	Layers int
	Totals []int64
	// Zeroed is whether the other counter has shown a reset since that row.
	Zeroed bool
	// Rise is what its last row of all 8 passes added. It is zero after the first, which may hold any number of passes.
	Rise int64
	// Rows counts its rows, and Tokens what they added.
	Rows, Tokens int64
	// Latest is whether the rank's last row was its.
	Latest bool
	// Interrupted is whether the passes between the rank's rows have ever been other than passesPerRow.
	Interrupted bool
}

type counters [2]counter

type explanation struct {
	counter  int
	fromZero bool
}

// explain returns the best explanation of the first row, and the cost of all rows with it.
func (c counters) explain(rows []totalsRow) (best explanation, least float64) {
	if len(rows) == 0 {
		return best, 0
	}
	least = math.Inf(1)
	for _, e := range [...]explanation{{0, false}, {1, false}, {0, true}, {1, true}} {
		cost := c.cost(rows[0], e)
		if cost >= least {
			continue
		}
		if _, later := c.after(rows[0], e).explain(rows[1:]); cost+later < least {
			best, least = e, cost+later
		}
	}
	return best, least
}

// cost is infinite for an explanation that cannot be true.
func (c counters) cost(row totalsRow, e explanation) (cost float64) {
	own := &c[e.counter]
	rise, possible := own.riseTo(row, e.fromZero)
	switch {
	case !possible, e.counter == 1 && c[0].Rows == 0:
		return math.Inf(1)
	case own.Rows == 0 && !c[0].Interrupted && row.Passes == passesPerRow:
		return newCounterCost + wrongPassesCost // There was no pass of another kind.
	case own.Rows == 0:
		return newCounterCost
	}
	cost = own.riseCost(rise, e.fromZero)
	other := &c[1-e.counter]
	if e.fromZero && !own.Zeroed && 0 < row.Passes && row.Passes < passesPerRow && other.Latest && other.wentOn() {
		// The row before added to its totals. So the reset came after it, and this one holds only the passes since.
		cost = own.riseCost(rise*passesPerRow/row.Passes, true)
	}
	// The counter that has written more rows is the likelier one.
	cost -= math.Log(float64(own.Rows)/float64(c[0].Rows+c[1].Rows)) / 2
	switch {
	case e.fromZero && !own.Zeroed:
		cost += resetCost
	case !e.fromZero && own.Zeroed:
		cost += keptTotalsCost
	}
	if own.Latest && row.Passes > 0 && row.Passes < passesPerRow {
		cost += wrongPassesCost
	}
	return cost
}

// riseCost grows with how unlike the counter's last rise another is.
func (c *counter) riseCost(rise int64, fromZero bool) float64 {
	if c.Rise == 0 {
		return unknownRiseCost
	}
	change := math.Log(float64(rise+1) / float64(c.Rise+1))
	if fromZero && change < 0 {
		// A reset can leave a row with only the last of its passes.
		change = max(-change/8, -change-math.Log(passesPerRow))
	}
	return min(3*math.Abs(change), mostRiseCost+math.Abs(change)/4)
}

// riseTo returns how many tokens a row adds. Without a reset, no total can fall.
func (c *counter) riseTo(row totalsRow, fromZero bool) (rise int64, possible bool) {
	if !fromZero && c.Rows == 0 {
		return 0, false
	}
	for i, total := range row.Totals {
		if !fromZero {
			if total -= c.Totals[i]; total < 0 {
				return 0, false
			}
		}
		rise += total
	}
	return rise, true
}

// after returns the counters once a row has been explained.
func (c counters) after(row totalsRow, e explanation) counters {
	own, other := &c[e.counter], &c[1-e.counter]
	rise, _ := own.riseTo(row, e.fromZero)
	if c[0].Rows > 0 && row.Passes != passesPerRow {
		c[0].Interrupted = true
	}
	switch {
	case !e.fromZero:
		own.Rise = rise
	case own.Rows > 0:
		own.Rise = max(own.Rise, rise)
		// The other's first row cannot show whether it came before the reset. One that holds few passes came after it.
		unsure := other.Latest && (other.Rows == 1 || 2*other.sum() < other.Rise)
		other.Zeroed = other.Zeroed || (!own.Zeroed && !unsure)
	}
	own.At, own.Layers, own.Totals = row.At, row.Layers, row.Totals
	own.Rows++
	own.Tokens += rise
	own.Zeroed, own.Latest, other.Latest = false, true, false
	return c
}

// wentOn reports whether its last row added to earlier totals.
func (c *counter) wentOn() bool { return c.Rows > 1 && c.sum() > c.Rise }

func (c *counter) sum() (tokens int64) {
	for _, total := range c.Totals {
		tokens += total
	}
	return tokens
}

func (c *counter) meanRise() float64 { return float64(c.Tokens) / float64(c.Rows) }
