package simd

import (
	"math"
	"math/bits"
)

var (
	portableF32 = portable[float32](0x1p-126)
	portableF64 = portable[float64](0x1p-1022)

	portableBits = Narrow{
		Product: portableProduct(func(a, b []uint32) (sums [portableWidth]uint32) {
			for k, x := range a {
				for j, y := range b[k*portableWidth:][:portableWidth] {
					sums[j] += uint32(bits.OnesCount32(x & y))
				}
			}
			return sums
		}),
		Shifts: []uint8{
			0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15,
			16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31,
		},
	}
	portableHalves = Narrow{
		Product: portableProduct(func(a, b []uint32) (sums [portableWidth]uint32) {
			for k, x := range a {
				for j, y := range b[k*portableWidth:][:portableWidth] {
					sums[j] += halvesProduct(x, y)
				}
			}
			return sums
		}),
		Shifts: []uint8{0, 16},
		List: portableList(func(dst []uint32, a uint32, b []uint32) {
			for j, v := range b {
				dst[j] += halvesProduct(a, v)
			}
		}),
	}
	portableOnes = portableList(func(dst []uint32, _ uint32, b []uint32) {
		for j, v := range b {
			dst[j] += v
		}
	})
)

func halvesProduct(x, y uint32) uint32 {
	return uint32(int32(int16(x))*int32(int16(y)) + int32(x)>>16*(int32(y)>>16))
}

const portableWidth = 8

// portable builds the routines in Go, which flush values smaller than tiny.
func portable[T Float](tiny T) Routines[T] {
	return Routines[T]{
		Product: portableProduct(panelProduct[T]),
		Maps:    portableMaps(tiny),
		Metrics: [metricCount]Product[T]{
			Squared:   portableMetric(func(a, b T) T { return (a - b) * (a - b) }),
			Manhattan: portableMetric(distance[T]),
			Chi2:      portableMetric(func(a, b T) T { return (a - b) * ((a - b) / max(a+b, tiny)) }),
			Overlap:   portableMetric(func(a, b T) T { return min(a, b) }),
		},
		WeightedDistances: func(weights []T, stride int, rows, columns []T) (sum T) {
			for i, row := range rows {
				for j, column := range columns {
					sum += weights[i*stride+j] * distance(row, column)
				}
			}
			return sum
		},
		DistanceTile: distanceTile[T],
		SolveTile:    solveTile[T],
		List: portableList(func(dst []T, a T, b []T) {
			for j, v := range b {
				dst[j] += a * v
			}
		}),
		OuterSum: outerSum[T],
		OuterSumOfIntegers: func(dst []T, src []uint32, alpha T, rows, columns []T) {
			for at, word := range src[:len(rows)*len(columns)] {
				dst[at] = T(int32(word))
			}
			outerSum(dst, dst, alpha, rows, columns)
		},
		OuterSumOfBytes: func(dst []T, src []uint32, alpha T, rows, columns []T) {
			for at, count := range AsBytes(src)[:len(rows)*len(columns)] {
				dst[at] = T(count)
			}
			outerSum(dst, dst, alpha, rows, columns)
		},
		OuterProduct: func(dst, src []T, alpha T, rows, columns []T) {
			for i, row := range rows {
				for j, column := range columns {
					dst[i*len(columns)+j] = alpha * src[i*len(columns)+j] * (row * column)
				}
			}
		},
		ToHalves: func(dst []uint32, src []T, scale T) {
			half := func(v T) uint32 { return uint32(uint16(int32(math.RoundToEven(float64(v) * float64(scale))))) }
			for k := range dst {
				dst[k] = half(src[k]) | half(src[len(dst)+k])<<16
			}
		},
		FromHalves: func(dst []T, src []uint32, scale T) {
			for k, word := range src {
				dst[k], dst[len(src)+k] = scale*T(int16(word)), scale*T(int16(word>>16))
			}
		},
		SumTile:     weightedSums[float64, T](TileRows),
		DotTile:     weightedSums[T, T](TileRows),
		CombineTile: axpyTile[T, T],
		SumIntegers: func(sums []float64, step int, tile []uint32, stride int, weights []float64) {
			for i := range TileRows {
				for j, w := range weights {
					sums[i*step] += w * float64(int32(tile[i*stride+j]))
				}
			}
		},
		AxpyIntegers: func(y, weights []float64, tile []uint32, stride int) {
			for i, w := range weights[:TileRows] {
				for j := range y {
					y[j] += w * float64(int32(tile[i*stride+j]))
				}
			}
		},
		SumRow:       weightedSums[float64, T](1),
		Step:         step[T],
		Prefetch:     func([]T) {},
		Partner:      partner[T],
		firstOutside: firstOutside[T],
		dot:          dot[T],
		AxpyTile:     axpyTile[float64, T],
		axpy:         axpy[float64, T],
		axpyRows: func(y, weights []float64, rows *[TileRows][]T) {
			for i, row := range rows {
				axpy(y, weights[i], row)
			}
		},
		round:      round[T],
		interleave: func(dst []T, stride int, rows [][]T, columns int) { interleave(dst, stride, rows, 0, columns) },
	}
}

func outerSum[T Float](dst, src []T, alpha T, rows, columns []T) {
	for i, row := range rows {
		for j, column := range columns {
			dst[i*len(columns)+j] = alpha*src[i*len(columns)+j] + (row + column)
		}
	}
}

func solveTile[T Float](a *[TileRows][]T, b []T, panelStride, panels int, triangle *[TileRows][TileRows]T) {
	for p := range panels {
		panel := b[p*panelStride:]
		for i, row := range a {
			own := panel[(len(row)+i)*portableWidth:][:portableWidth]
			for k, factor := range row {
				axpy(own, factor, panel[k*portableWidth:])
			}
			for j, factor := range triangle[i][:i] {
				axpy(own, factor, panel[(len(row)+j)*portableWidth:])
			}
			for k := range own {
				own[k] *= triangle[i][i]
			}
		}
	}
}

func distanceTile[T Float](c []T, stride int, a *[TileRows][]T, b []T, panelStride, panels int, rows, columns []T) {
	for p := range panels {
		for i, row := range a {
			sums := panelProduct(row[:len(a[0])], b[p*panelStride:])
			outerSum(c[i*stride+p*portableWidth:], sums[:], -2, rows[i:i+1], columns[p*portableWidth:][:portableWidth])
		}
	}
}

// portableList builds a list routine from one that adds a multiple of a row. Without factors, the multiple is 1.
func portableList[W Word](addRow func(dst []W, a W, b []W)) ListFunc[W] {
	return func(dst, b []W, offsets []uint32, factors []W, add bool) {
		if !add {
			clear(dst)
		}
		for k, offset := range offsets {
			a := W(1)
			if factors != nil {
				a = factors[k]
			}
			addRow(dst, a, b[offset:][:len(dst)])
		}
	}
}

func round[T Float](dst []T, src []float64, offset float64) {
	for j, v := range src[:len(dst)] {
		dst[j] = T(v - offset)
	}
}

func interleave[T Float](dst []T, stride int, rows [][]T, from, to int) {
	for k := from; k < to; k++ {
		out := dst[k*stride:][:len(rows)]
		for i, row := range rows {
			out[i] = row[k]
		}
	}
}

// portableProduct builds the tile routines from the product of one row and one panel.
func portableProduct[W Word](product func(a, panel []W) [portableWidth]W) Product[W] {
	tile := func(rows int) TileFunc[W] {
		return func(c []W, stride int, a *[TileRows][]W, b []W, panelStride, panels int, add bool) {
			for p := range panels {
				for i, row := range a[:rows] {
					out := c[i*stride+p*portableWidth:][:portableWidth]
					for j, sum := range product(row[:len(a[0])], b[p*panelStride:]) {
						if add {
							sum += out[j]
						}
						out[j] = sum
					}
				}
			}
		}
	}
	return Product[W]{Width: portableWidth, MaxDepth: 512, Tile: tile(TileRows), Row: tile(1)}
}

func distance[T Float](a, b T) T { return T(math.Abs(float64(a - b))) }

func portableMetric[T Float](f func(a, b T) T) Product[T] {
	return portableProduct(func(a, panel []T) (sums [portableWidth]T) {
		for k, x := range a {
			for j, y := range panel[k*portableWidth:][:portableWidth] {
				sums[j] += f(x, y)
			}
		}
		return sums
	})
}

// panelProduct names its sums so that they stay in registers.
func panelProduct[T Float](a, panel []T) [portableWidth]T {
	var s0, s1, s2, s3, s4, s5, s6, s7 T
	for k, x := range a {
		y := (*[portableWidth]T)(panel[k*portableWidth:])
		s0, s1, s2, s3 = s0+x*y[0], s1+x*y[1], s2+x*y[2], s3+x*y[3]
		s4, s5, s6, s7 = s4+x*y[4], s5+x*y[5], s6+x*y[6], s7+x*y[7]
	}
	return [...]T{s0, s1, s2, s3, s4, s5, s6, s7}
}

func portableMaps[T Float](tiny T) [mapCount]MapFunc[T] {
	flush := func(v float64) T {
		if math.Abs(v) < float64(tiny) {
			return 0
		}
		return T(v)
	}
	unary := func(f func(u float64) float64) MapFunc[T] {
		return func(dst, x, _ []T, affine *[4]T, _ []T, _ int) {
			for i := range dst {
				dst[i] = flush(f(float64(affine[0]*x[i] + affine[1])))
			}
		}
	}
	binary := func(f func(u, v float64) float64) MapFunc[T] {
		return func(dst, x, y []T, affine *[4]T, _ []T, _ int) {
			for i := range dst {
				dst[i] = flush(f(float64(affine[0]*x[i]+affine[1]), float64(affine[2]*y[i]+affine[3])))
			}
		}
	}
	return [mapCount]MapFunc[T]{
		Affine: unary(func(u float64) float64 { return u }),
		Polynomial: func(dst, x, _ []T, affine *[4]T, terms []T, _ int) {
			for i := range dst {
				u, sum := affine[0]*x[i]+affine[1], terms[0]
				for _, c := range terms[1:] {
					sum = sum*u + c
				}
				dst[i] = flush(float64(sum))
			}
		},
		Power: func(dst, x, _ []T, affine *[4]T, _ []T, power int) {
			for i := range dst {
				u := affine[0]*x[i] + affine[1]
				result := u
				for bit := bits.Len(uint(power)) - 2; bit >= 0; bit-- {
					if result *= result; power>>bit&1 == 1 {
						result *= u
					}
				}
				dst[i] = flush(float64(result))
			}
		},
		Sqrt:     unary(math.Sqrt),
		Exp2:     unary(func(u float64) float64 { return math.Exp(math.Ln2 * u) }),
		Exp2m1:   unary(func(u float64) float64 { return math.Expm1(math.Ln2 * u) }),
		Log:      unary(func(u float64) float64 { return math.Log(float64(flush(u))) }), // amd64's misreads subnormals
		Fraction: unary(func(u float64) float64 { return u - math.RoundToEven(u) }),
		Add:      binary(func(u, v float64) float64 { return u + v }),
		Mul:      binary(func(u, v float64) float64 { return u * v }),
		Div:      binary(func(u, v float64) float64 { return u / v }),
		Max:      binary(func(u, v float64) float64 { return max(u, v) }),
		Min:      binary(func(u, v float64) float64 { return min(u, v) }),
		CopySign: binary(math.Copysign),
	}
}

func weightedSums[S, T Float](rows int) func([]S, int, []T, int, []S) {
	return func(sums []S, step int, tile []T, stride int, weights []S) {
		for i := range rows {
			var even, odd S
			row := tile[i*stride:][:len(weights)]
			for j := 0; j+1 < len(weights); j += 2 {
				even += S(row[j]) * weights[j]
				odd += S(row[j+1]) * weights[j+1]
			}
			sums[i*step] += even + odd
		}
	}
}

func step[T Float](grad, barrier, ki, kj []T, delta T) (index int) {
	least := T(math.Inf(1))
	for i := range grad {
		grad[i] += delta * (ki[i] - kj[i])
		if v := grad[i] + barrier[i]; v < least {
			index, least = i, v
		}
	}
	return index
}

func partner[T Float](grad, barrier, diagonal, ki []T, gi, kii, floor T) (index int, gap T) {
	var best T
	for i, g := range grad {
		if rise := g - gi - barrier[i]; rise > 0 {
			gap = max(gap, rise)
			if gain := rise * (rise / max(kii+diagonal[i]-2*ki[i], floor)); gain > best {
				index, best = i, gain
			}
		}
	}
	return index, gap
}

func firstOutside[T Float](x []T, lo, hi T) int {
	for i, v := range x {
		if !(lo <= v && v <= hi) {
			return i
		}
	}
	return len(x)
}

func dot[T Float](x, y []T) (sum T) {
	for i, v := range x {
		sum += v * y[i]
	}
	return sum
}

func axpy[S, T Float](y []S, a S, x []T) {
	for i := range y {
		y[i] += a * S(x[i])
	}
}

func axpyTile[S, T Float](y, weights []S, tile []T, stride int) {
	for i, w := range weights[:TileRows] {
		axpy(y, w, tile[i*stride:])
	}
}
