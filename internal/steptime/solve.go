package steptime

import "math"

// matrix is symmetric or triangular. Only its lower half is used.
type matrix [terms]vector

// equations are the normal equations of a least-squares problem: it costs x'Ax - 2b'x + c.
type equations struct {
	a matrix
	b vector
	c float64
}

// observe adds the claim that sizes times the solution is value.
func (e *equations) observe(sizes *vector, value, variance float64) {
	for i, size := range sizes {
		if size != 0 {
			addScaled(e.a[i][:i+1], size/variance, sizes[:])
		}
	}
	addScaled(e.b[:], value/variance, sizes[:])
	e.c += value * value / variance
}

// solveNonNegative returns the best solution without a negative number, and its cost.
// It is Lawson and Hanson's method, begun with all terms free.
func (e *equations) solveNonNegative() (x vector, cost float64) {
	var held [terms]bool
	for range 4 * terms {
		target := e.solve(&held)
		if blocked := advance(&x, &target); blocked >= 0 {
			held[blocked] = true
			continue
		}
		wanted := e.mostWanted(&x, &held)
		if wanted < 0 {
			break
		}
		held[wanted] = false
	}
	return x, e.c - dot(e.b[:], x[:])
}

// advance moves x towards target until a number would turn negative. It returns that one's index, or -1.
func advance(x, target *vector) (blocked int) {
	blocked, way := -1, 1.0
	for i := range x {
		if target[i] < 0 && x[i]/(x[i]-target[i]) < way {
			blocked, way = i, x[i]/(x[i]-target[i])
		}
	}
	for i := range x {
		x[i] = max(x[i]+float64(way*(target[i]-x[i])), 0)
	}
	if blocked >= 0 {
		x[blocked] = 0
	}
	return blocked
}

// mostWanted returns the term that is held at zero and would lower the cost fastest, or -1.
func (e *equations) mostWanted(x *vector, held *[terms]bool) int {
	wanted, steepest := -1, 1e-6
	for i := range x {
		if !held[i] {
			continue
		}
		slope := e.b[i]
		for j := range x {
			slope -= float64(e.a[max(i, j)][min(i, j)] * x[j])
		}
		if slope /= math.Sqrt(e.a[i][i]); slope > steepest {
			wanted, steepest = i, slope
		}
	}
	return wanted
}

// solve returns the best solution with the held terms at zero.
func (e *equations) solve(held *[terms]bool) vector {
	root := e.a.cholesky(held)
	x := e.b
	root.divide(&x)
	for i := terms - 1; i >= 0; i-- {
		if !held[i] {
			x[i] /= root[i][i]
			addScaled(x[:i], -x[i], root[i][:])
		}
	}
	return x
}

// cholesky returns the triangular root of the matrix without the held terms, whose rows and columns are zero.
func (m *matrix) cholesky(held *[terms]bool) (root matrix) {
	for i := range m {
		if held[i] {
			continue
		}
		for j := range i {
			if !held[j] {
				root[i][j] = (m[i][j] - dot(root[i][:j], root[j][:])) / root[j][j]
			}
		}
		// The floor keeps rounding from making the root of a nearly singular matrix imaginary.
		root[i][i] = math.Sqrt(max(m[i][i]-dot(root[i][:i], root[i][:]), 1e-13*m[i][i]))
	}
	return root
}

// divide replaces x by the solution of m y = x, for a result of cholesky.
func (m *matrix) divide(x *vector) {
	for i := range x {
		if m[i][i] == 0 {
			x[i] = 0
			continue
		}
		x[i] = (x[i] - dot(m[i][:i], x[:])) / m[i][i]
	}
}

// dot runs over the length of a.
func dot(a, b []float64) (sum float64) {
	b = b[:len(a)]
	for i := range a {
		sum += float64(a[i] * b[i])
	}
	return sum
}

// addScaled runs over the length of to.
func addScaled(to []float64, factor float64, from []float64) {
	from = from[:len(to)]
	for i := range to {
		to[i] += float64(factor * from[i])
	}
}
