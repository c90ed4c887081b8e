package main

import (
	"math"
	"math/big"

	"github.com/mmcloughlin/avo/operand"
)

// block is simd.Block.
const block = 64

func (t *target) maps() {
	t.table.WriteString("Maps: [mapCount]MapFunc[" + t.float() + "]{\n")
	unary := func(name string, f func(x group) group) {
		t.elementwise(name, 1, func(in []group) group { return f(in[0]) })
	}
	binary := func(name string, f func(a, b value) vector) {
		t.elementwise(name, 2, func(in []group) group {
			return t.each(func(v int) vector { return f(in[0][v], in[1][v]) })
		})
	}
	extreme := func(symmetric, oneSided vectorOp) func(a, b value) vector {
		return func(a, b value) vector {
			if t.has(symmetric) {
				return t.do(symmetric, a, b)
			}
			// Taking both orders makes a NaN in either operand come through.
			return t.or(t.do(oneSided, a, b), t.do(oneSided, b, a))
		}
	}
	unary("Affine", func(x group) group { return x })
	// Horner's rule waits for each step, so it takes as many vectors at once as the registers and a block allow.
	unroll := t.unroll
	t.unroll = min(t.registers/4, block/t.lanes())
	unary("Polynomial", t.polynomial)
	unary("Power", t.power)
	t.unroll = 4 // These keep three registers for each vector.
	unary("Exp2", t.exp2)
	unary("Exp2m1", t.exp2m1)
	t.unroll = unroll
	unary("Log", t.log)
	unary("Sqrt", t.sqrt)
	unary("Fraction", t.fraction)
	binary("Add", t.add)
	binary("Mul", t.mul)
	binary("Div", t.div)
	binary("Max", extreme(maximum, larger))
	binary("Min", extreme(minimum, smaller))
	binary("CopySign", func(a, b value) vector {
		sign := t.constant(math.Copysign(0, -1))
		return t.or(t.do(notAnd, sign, a), t.and(b, sign))
	})
	t.table.WriteString("},\n")
}

// elementwise emits simd.MapFunc for a function of one or two groups.
func (t *target) elementwise(name string, arity int, f func(in []group) group) {
	t.begin(name, "func(dst, x, y []T, affine *[4]T, terms []T, power int)")
	t.flushSubnormals()
	dst, affine := t.base("dst"), t.integer("affine")
	var arrays []word
	var factors group
	for i, name := range []string{"x", "y"}[:arity] {
		arrays = append(arrays, t.base(name))
		for j := range 2 {
			factors = append(factors, t.broadcast(memory{Base: affine, Disp: (2*i + j) * t.size()}))
		}
	}
	t.hotLoop(t.length("dst"), t.unroll*t.lanes(), func(i word) {
		in := make([]group, arity)
		for n := range in {
			in[n] = t.each(func(v int) vector { return t.scale(t.load(t.at(arrays[n], i, v)), factors[2*n], factors[2*n+1]) })
		}
		for v, result := range f(in) {
			t.store(t.at(dst, i, v), result)
		}
	})
	t.leave()
}

func (t *target) polynomial(x group) group {
	terms, degree := t.base("terms"), t.length("terms")
	t.compute(decrement, degree, nil)
	sums := t.each(func(int) vector { return t.broadcast(memory{Base: terms}) })
	t.loop(degree, 1, func(k word) {
		c := t.broadcast(t.at(terms, k, 0).Offset(t.size()))
		for v, sum := range sums {
			if next := t.scale(sum, x[v], c); next != sum {
				t.apply(move, sum, next)
			}
		}
	})
	return sums
}

// power squares and multiplies, from the exponent's second highest bit down.
func (t *target) power(x group) group {
	exponent, result := t.integer("power"), t.each(func(v int) vector { return t.load(x[v]) })
	multiplyBy := func(by group) func() {
		return func() {
			for v, r := range result {
				t.apply(multiply, r, r, by[v])
			}
		}
	}
	t.eachBit(exponent, multiplyBy(result), multiplyBy(x))
	return result
}

// sqrt refines an estimate by Newton's steps where the machine has a good one, as the divider takes longer than those.
func (t *target) sqrt(x group) group {
	if !t.has(inverseRoot) {
		return t.each(func(v int) vector { return t.do(squareRoot, x[v]) })
	}
	// No normal number's estimate reaches the limit, which makes the root of 0 come out as 0.
	limit, minusHalf, half := t.constant(math.Ldexp(1, int(t.bias()+1)/2)), t.constant(-0.5), t.constant(0.5)
	return t.each(func(v int) vector {
		estimate := t.do(smaller, limit, t.do(inverseRoot, x[v]))
		root, slope := t.mul(x[v], estimate), t.mul(estimate, minusHalf)
		if t.double {
			change := t.scale(t.load(root), slope, half)
			t.accumulate(root, root, change)
			t.accumulate(slope, slope, change)
		}
		t.apply(multiplySubtract, x[v], root, root)
		t.accumulate(root, x[v], slope)
		return root
	})
}

// horner evaluates a polynomial whose coefficients are given from degree 0.
func (t *target) horner(coefficients []float64, x group) group {
	last := len(coefficients) - 1
	leading := t.addend(t.bits(coefficients[last]))
	sum := t.each(func(int) vector { return t.load(leading) })
	for n := last - 1; n >= 0; n-- {
		c := t.addend(t.bits(coefficients[n]))
		sum = t.each(func(v int) vector { return t.scale(sum[v], x[v], c) })
	}
	return sum
}

func (t *target) mantissaBits() int { return choose(t.double, 52, 23) }
func (t *target) bias() float64     { return choose(t.double, 1023.0, 127.0) }

// fraction returns x less the nearest integer.
func (t *target) fraction(x group) group {
	return t.each(func(v int) vector {
		if t.has(fractional) {
			return t.do(fractional, x[v])
		}
		return t.sub(x[v], t.do(round, x[v]))
	})
}

// split writes x as n + f with an integer n and |f| ≤ ½. It returns f, and a function that multiplies by 2ⁿ.
func (t *target) split(x group) (f group, shift func(group) group) {
	if t.has(timesPower) {
		f = t.fraction(x)
		n := t.pairwise(subtract, x, f)
		return f, func(y group) group { return t.pairwise(timesPower, y, n) }
	}
	// At the ends of this range the exponent field spells 0 and infinity.
	least, most := t.constant(-t.bias()), t.constant(t.bias()+1)
	above := t.each(func(v int) vector { return t.do(larger, least, x[v]) })
	x = t.each(func(v int) vector { return t.do(smaller, most, above[v]) })
	// Adding this rounds x, and leaves its biased value in the lowest bits.
	magic := t.constant(math.Ldexp(1.5, t.mantissaBits()) + t.bias())
	biased := t.with(add, x, magic)
	return t.pairwise(subtract, x, t.with(subtract, biased, magic)), func(y group) group {
		return t.each(func(v int) vector { return t.mul(y[v], t.do(shiftLeft, biased[v], operand.U8(t.mantissaBits()))) })
	}
}

// exp2Quotient approximates (2^f − 1)/f on [−½, ½] to the last place.
func (t *target) exp2Quotient() []float64 { return exp2QuotientOn(0.5, choose(t.double, 10, 5)) }

func exp2QuotientOn(halfWidth float64, degree int) []float64 {
	series := []float64{math.Ln2}
	for n := 1; n < 16; n++ {
		series = append(series, series[n-1]*math.Ln2/float64(n+1))
	}
	return economize(series, halfWidth, degree)
}

// economize lowers a polynomial's degree on [−h, h] by subtracting multiples of Chebyshev polynomials.
func economize(p []float64, h float64, degree int) []float64 {
	for n := len(p) - 1; n > degree; n-- {
		term := p[n]
		for k := 0; n-2*k-2 >= 0; k++ {
			term *= -h * h * float64((n-2*k)*(n-2*k-1)) / float64(4*(k+1)*(n-k-1))
			p[n-2*k-2] -= term
		}
	}
	return p[:degree+1]
}

func (t *target) exp2(x group) group {
	if t.has(pick) {
		return t.tabulatedExp2(x)
	}
	f, shift := t.split(x)
	return shift(t.horner(append([]float64{1}, t.exp2Quotient()...), f))
}

// tabulatedExp2 writes x as n + j/16 + f, and looks 2^(j/16) up, which halves the polynomial's degree.
func (t *target) tabulatedExp2(x group) group {
	var table [2][8]uint64
	for j := range 16 {
		root := big.NewFloat(math.Ldexp(1, j)).SetPrec(128)
		for range 4 {
			root.Sqrt(root)
		}
		v, _ := root.Float64()
		table[j/8][j%8] = math.Float64bits(v)
	}
	f := t.each(func(v int) vector { return t.do(fineFractional, x[v]) })
	whole := t.pairwise(subtract, x, f)
	// Adding this leaves j in the lowest bits.
	roots := t.with(add, whole, t.constant(math.Ldexp(1.5, t.mantissaBits()-4)))
	low, high := t.load(avxTable("lowRoots", table[0])), t.load(avxTable("highRoots", table[1]))
	for _, root := range roots {
		t.apply(pick, root, low, high)
	}
	small := t.pairwise(multiply, f, t.horner(exp2QuotientOn(1.0/32, 5), f))
	return t.each(func(v int) vector { return t.do(timesPower, t.scale(small[v], roots[v], roots[v]), whole[v]) })
}

// exp2m1 computes 2ⁿ·(2^f − 1) + (2ⁿ − 1), which keeps its relative accuracy near 0.
func (t *target) exp2m1(x group) group {
	f, shift := t.split(x)
	small := shift(t.pairwise(multiply, f, t.horner(t.exp2Quotient(), f)))
	one := t.constant(1)
	return t.pairwise(add, small, t.with(subtract, shift(t.each(func(int) vector { return one })), one))
}

// log writes x = 2^e·m with m in [√½, √2), and sums the series of log m = 2 atanh((m−1)/(m+1)).
// A subnormal x has no such form in its bits, and counts as 0.
func (t *target) log(x group) group {
	mantissa, rootHalf := t.mantissaBits(), t.bits(math.Sqrt2/2)
	u := t.with(addBits, x, t.pattern(t.bits(1)-rootHalf))
	m := t.with(addBits, t.with(and, u, t.pattern(1<<mantissa-1)), t.pattern(rootHalf))
	one := t.constant(1)
	z := t.pairwise(divide, t.with(subtract, m, one), t.with(add, m, one))
	series := make([]float64, choose(t.double, 10, 5))
	for n := range series {
		series[n] = 2 / float64(2*n+1)
	}
	result := t.pairwise(multiply, z, t.horner(series, t.pairwise(multiply, z, z)))
	for v, r := range result {
		e := t.do(shiftRight, u[v], operand.U8(mantissa))
		e = t.sub(t.or(e, t.constant(math.Ldexp(1, mantissa))), t.constant(math.Ldexp(1, mantissa)+t.bias()))
		t.accumulate(r, e, t.constant(math.Ln2))
		zero := t.zero()
		t.accumulate(r, x[v], zero) // NaN unless x is finite
		t.replace(r, t.compare(less, x[v], zero), t.constant(math.NaN()))
		vanishes, bound := equal, zero
		if !t.flushes {
			vanishes, bound = lessInSize, t.pattern(1<<mantissa)
		}
		t.replace(r, t.compare(vanishes, x[v], bound), t.constant(math.Inf(-1)))
	}
	return result
}

// outers emits the routines that combine a tile with a value for each row and one for each column.
func (t *target) outers() {
	t = t.as(t.double)
	t.unroll = 4
	// The tile has entries of a size, which the operation read loads as floats.
	outer := func(name, source string, size int, read vectorOp, f func(x, alpha, row vector, column value) vector) {
		t.begin(name, "func(dst []T, src []"+source+", alpha T, rows, columns []T)")
		t.flushSubnormals()
		dst, src, rows, columns := t.base("dst"), t.base("src"), t.base("rows"), t.base("columns")
		width, alpha := t.length("columns"), t.scalar("alpha")
		t.loop(t.length("rows"), 1, func(r word) {
			row := t.broadcast(t.at(rows, r, 0))
			t.loop(width, t.unroll*t.lanes(), func(i word) {
				for v := range t.unroll {
					x := t.do(read, memory{Base: src, Disp: v * t.lanes() * size})
					t.store(t.at(dst, i, v), f(x, alpha, row, t.at(columns, i, v)))
				}
				t.compute(plus, src, operand.U32(t.unroll*t.lanes()*size))
			})
			t.advance(dst, width)
		})
		t.leave()
	}
	sum := func(x, alpha, row vector, column value) vector { return t.scale(x, alpha, t.add(row, column)) }
	outer("OuterSum", "T", t.size(), move, sum)
	outer("OuterSumOfIntegers", "uint32", 4, fromIntegers, sum)
	outer("OuterSumOfBytes", "uint32", 1, fromBytes, sum)
	outer("OuterProduct", "T", t.size(), move, func(x, alpha, row vector, column value) vector { return t.mul(t.mul(x, alpha), t.mul(row, column)) })
}
