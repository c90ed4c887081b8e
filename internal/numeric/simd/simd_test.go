package simd

import (
	"math"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// everyPath runs a test for each level of the processor, in both types. Its eps is the unit of rounding.
func everyPath(t *testing.T, single func(*testing.T, *Routines[float32], float64), double func(*testing.T, *Routines[float64], float64)) {
	t.Helper()
	for _, level := range Supported() {
		t.Run(level.String()+"/float32", func(t *testing.T) { single(t, For[float32](level), 0x1p-24) })
		t.Run(level.String()+"/float64", func(t *testing.T) { double(t, For[float64](level), 0x1p-53) })
	}
}

// wholes returns small whole numbers, whose sums of products are exact in any order.
func wholes[W Word](rng *rand.Rand, n, below int) []W {
	x := make([]W, n)
	for i := range x {
		x[i] = W(rng.IntN(below))
	}
	return x
}

// checkProduct multiplies rows of columns below a bound, which pack puts perWord to a word.
func checkProduct[W Word](t *testing.T, p Product[W], below, perWord, offset int, pack func(columns []uint32, panel bool) W, value func(W) int) {
	t.Helper()
	rng := rand.New(rand.NewPCG(1, 2))
	const panels = 3
	for _, depth := range []int{0, 1, 7, p.MaxDepth} {
		width := panels * p.Width
		b, columns := make([]W, depth*width), make([][]uint32, width)
		for j := range columns {
			columns[j] = wholes[uint32](rng, depth*perWord, below)
			for k := range depth {
				b[(j/p.Width*depth+k)*p.Width+j%p.Width] = pack(columns[j][k*perWord:], true)
			}
		}
		columns[0] = slices.Repeat([]uint32{uint32(below - 1)}, depth*perWord) // the largest sum
		var a [TileRows][]W
		var rows [TileRows][]uint32
		for i := range a {
			if rows[i] = wholes[uint32](rng, depth*perWord, below); i == 0 {
				rows[i] = columns[0]
			}
			for k := range depth {
				a[i] = append(a[i], pack(rows[i][k*perWord:], false))
				b[k*p.Width] = pack(columns[0], true)
			}
		}
		c, stride := wholes[W](rng, TileRows*(width+1), 9), width+1
		p.Tile(c, stride, &a, b, depth*p.Width, panels, false)
		p.Row(c, stride, &a, b, depth*p.Width, panels, true)
		for i, row := range rows {
			for j, column := range columns {
				want := 0
				for k, v := range row {
					want += int(v) * (int(column[k]) - offset)
				}
				if i == 0 {
					want *= 2
				}
				if got := value(c[i*stride+j]); got != want {
					t.Fatalf("depth %d, entry (%d, %d): got %d, want %d", depth, i, j, got, want)
				}
			}
		}
	}
}

func TestSolveTileSubstitutesForward(t *testing.T) { everyPath(t, solveTiles, solveTiles) }

func solveTiles[T Float](t *testing.T, r *Routines[T], _ float64) {
	const panels = 3
	rng, width := rand.New(rand.NewPCG(1, 2)), r.Product.Width
	for _, depth := range []int{0, 1, 13} {
		var a [TileRows][]T
		var triangle [TileRows][TileRows]T
		for i := range a {
			a[i], triangle[i] = wholes[T](rng, depth, 4), [TileRows]T(wholes[T](rng, TileRows, 3))
		}
		size := (depth + TileRows + 1) * width
		got := wholes[T](rng, panels*size, 4)
		want := slices.Clone(got)
		for column := range panels * width {
			x := func(k int) *T { return &want[column/width*size+k*width+column%width] }
			for i := range a {
				for k, factor := range slices.Concat(a[i], triangle[i][:i]) {
					*x(depth + i) += factor * *x(k)
				}
				*x(depth + i) *= triangle[i][i]
			}
		}
		if r.SolveTile(&a, got, size, panels, &triangle); !slices.Equal(got, want) {
			t.Errorf("at depth %d the panels are %v, want %v", depth, got, want)
		}
	}
}

func TestNarrowProductsAreExact(t *testing.T) {
	for _, level := range Supported() {
		for below, p := range map[int]Narrow{2: Bits(level), 256: Bytes(level)} {
			pack := func(columns []uint32, panel bool) (word uint32) {
				for i, shift := range p.Shifts {
					v := uint8(columns[i])
					if panel {
						v -= p.Offset
					}
					word |= uint32(v) << shift
				}
				return word
			}
			checkProduct(t, p.Product, below, len(p.Shifts), int(p.Offset), pack, func(w uint32) int { return int(int32(w)) })
		}
	}
}

func TestHalvesAreSigned(t *testing.T) {
	for _, level := range Supported() {
		p, _ := Halves(level)
		const below, offset = 600, 500
		pack := func(columns []uint32, panel bool) (word uint32) {
			for i, shift := range p.Shifts {
				v := uint16(columns[i])
				if panel {
					v -= offset
				}
				word |= uint32(v) << shift
			}
			return word
		}
		checkProduct(t, p.Product, below, len(p.Shifts), offset, pack, func(w uint32) int { return int(int32(w)) })
	}
}

func TestFloatProducts(t *testing.T) { everyPath(t, floatProducts, floatProducts) }

func floatProducts[T Float](t *testing.T, r *Routines[T], _ float64) {
	checkProduct(t, r.Product, 50, 1, 0, func(c []uint32, _ bool) T { return T(c[0]) }, func(v T) int { return int(v) })
}

func TestMetricsMatchTheirDefinitions(t *testing.T) { everyPath(t, metricsMatch, metricsMatch) }

func metricsMatch[T Float](t *testing.T, r *Routines[T], eps float64) {
	const depth, panels = 13, 2
	rng := rand.New(rand.NewPCG(7, 8))
	for metric, f := range map[Metric]func(a, b float64) float64{
		Squared:   func(a, b float64) float64 { return math.Pow(a-b, 2) },
		Manhattan: func(a, b float64) float64 { return math.Abs(a - b) },
		Chi2:      func(a, b float64) float64 { return math.Pow(a-b, 2) / max(a+b, 1) }, // for whole numbers
		Overlap:   math.Min,
	} {
		p := r.Metrics[metric]
		width := panels * p.Width
		b, c := wholes[T](rng, depth*width, 4), wholes[T](rng, TileRows*width, 9)
		var a [TileRows][]T
		for i := range a {
			a[i] = wholes[T](rng, depth, 5)
		}
		p.Tile(c, width, &a, b, depth*p.Width, panels, false)
		p.Row(c, width, &a, b, depth*p.Width, panels, true)
		for at, got := range c {
			i, j, want := at/width, at%width, 0.0
			for k, x := range a[i] {
				want += f(float64(x), float64(b[(j/p.Width*depth+k)*p.Width+j%p.Width]))
			}
			if i == 0 {
				want *= 2
			}
			if !(math.Abs(float64(got)-want) <= 2*depth*eps*want) {
				t.Fatalf("metric %d, entry (%d, %d): got %v, want %v", metric, i, j, got, want)
			}
		}
	}
	weights, rows, columns, want := wholes[T](rng, 3*(2*Block+1), 9), wholes[T](rng, 3, 9), wholes[T](rng, 2*Block, 9), 0.0
	for i, a := range rows {
		for j, b := range columns {
			want += float64(weights[i*(2*Block+1)+j] * (max(a, b) - min(a, b)))
		}
	}
	if got := r.WeightedDistances(weights, 2*Block+1, rows, columns); float64(got) != want {
		t.Errorf("the weighted distances add up to %v, want %v", got, want)
	}
}

func TestMapsMatchTheMathPackage(t *testing.T) { everyPath(t, mapsMatch, mapsMatch) }

func mapsMatch[T Float](t *testing.T, r *Routines[T], eps float64) {
	rng := rand.New(rand.NewPCG(3, 4))
	x, y, got := make([]T, 8*Block), make([]T, 8*Block), make([]T, 8*Block)
	for i := range x {
		x[i], y[i] = T(math.Ldexp(rng.NormFloat64(), rng.IntN(12)-10)), T(rng.NormFloat64())
	}
	x[0], x[1], y[2] = 0, T(math.NaN()), T(math.NaN())
	for m, f := range map[Map]func(u, v float64) float64{
		Affine:     func(u, _ float64) float64 { return u },
		Polynomial: func(u, _ float64) float64 { return 3*u*u + u + 2 },
		Power:      func(u, _ float64) float64 { return math.Pow(u, 5) },
		Sqrt:       func(u, _ float64) float64 { return math.Sqrt(u) },
		Exp2:       func(u, _ float64) float64 { return math.Exp2(u) },
		Exp2m1:     func(u, _ float64) float64 { return math.Expm1(u * math.Ln2) },
		Log:        func(u, _ float64) float64 { return math.Log(u) },
		Fraction:   func(u, _ float64) float64 { return math.Remainder(u, 1) },
		Add:        func(u, v float64) float64 { return u + v },
		Mul:        func(u, v float64) float64 { return u * v },
		Div:        func(u, v float64) float64 { return u / v },
		Max:        math.Max,
		Min:        math.Min,
		CopySign:   math.Copysign,
	} {
		r.Maps[m](got, x, y, &[4]T{2, 0, -4, 0}, []T{3, 1, 2}, 5)
		for i := range got {
			u := 2 * float64(x[i])
			want := f(u, -4*float64(y[i]))
			// A few roundings, and for an exponential one more for each unit of its argument.
			near := math.Abs(float64(got[i])-want) <= (6+math.Abs(u))*eps*math.Abs(want)
			same := float64(got[i]) == want || math.IsNaN(want) && math.IsNaN(float64(got[i]))
			if !near && !same && (m != CopySign || i != 2) { // a NaN has no definite sign
				t.Fatalf("map %d of %v and %v: got %v, want %v", m, x[i], y[i], got[i], want)
			}
		}
	}
	copy(x, []T{T(math.Inf(-1)), -5000, T(math.Log2(eps) * map[bool]float64{true: 5.5, false: 19.5}[eps > 1e-10]), 5000})
	r.Maps[Exp2](got, x, nil, &[4]T{1}, nil, 0)
	if !slices.Equal(got[:4], []T{0, 0, 0, T(math.Inf(1))}) {
		t.Errorf("2^%v = %v, want subnormals flushed", x[:4], got[:4])
	}
	if tiny := math.SmallestNonzeroFloat64 * float64(len(x)); tiny*2 == 0 {
		t.Error("subnormals are still flushed after the routine returned")
	}
}

func TestReductionsAreExactOnWholeNumbers(t *testing.T) { everyPath(t, reductions, reductions) }

func reductions[T Float](t *testing.T, r *Routines[T], _ float64) {
	rng := rand.New(rand.NewPCG(5, 6))
	for _, n := range []int{0, 1, 7, 8, 15, 16, 17, 63, 64, 65, 200} {
		x, y, w := wholes[T](rng, n, 50), wholes[T](rng, n, 50), wholes[float64](rng, n, 50)
		want, sum := T(0), slices.Clone(w)
		r.Axpy(sum, 3, x)
		for i := range x {
			want += x[i] * y[i]
			if sum[i] != w[i]+3*float64(x[i]) {
				t.Fatalf("axpy of %d: entry %d is %v", n, i, sum[i])
			}
		}
		if got := r.Dot(x, y); got != want {
			t.Errorf("dot of %d: got %v, want %v", n, got, want)
		}
		for i := n; i > 0; i-- {
			if got := r.FirstOutside(x, 0, 49); got != i {
				t.Fatalf("first outside of %d: got %d, want %d", n, got, i)
			}
			x[i-1] = []T{-1, 50, T(math.NaN())}[i%3]
		}
	}
	tile, w, sums := wholes[T](rng, TileRows*30, 50), wholes[float64](rng, 24, 50), make([]float64, 2*TileRows)
	r.SumTile(sums, 2, tile, 30, w)
	for i := range TileRows {
		r.SumRow(sums[2*i:], 2, tile[30*i:], 30, w)
		for j := range w {
			sums[2*i] -= 2 * w[j] * float64(tile[30*i+j])
		}
	}
	if slices.Max(sums) != 0 || slices.Min(sums) != 0 {
		t.Errorf("weighted sums are off by %v", sums)
	}
	y := slices.Clone(w)
	r.AxpyTile(y[:16], w, tile, 30)
	for j := range y {
		want := w[j]
		for i := 0; i < TileRows && j < 16; i++ {
			want += w[i] * float64(tile[30*i+j])
		}
		if y[j] != want {
			t.Errorf("entry %d of the rows' weighted sum is %v, want %v", j, y[j], want)
		}
	}
}

// The race detector adds calls, at which a stack can grow.
func TestALocalPointerFollowsItsStack(t *testing.T) {
	var descend func(depth int) bool
	descend = func(depth int) bool {
		if depth > 0 {
			return descend(depth - 1)
		}
		var array [4]float64
		return Local(&array) == &array
	}
	for depth := range 600 {
		same := make(chan bool)
		go func() { same <- descend(depth) }()
		if !<-same {
			t.Fatalf("the pointer is stale at depth %d", depth)
		}
	}
}

// growStack takes about a kilobyte of stack for each level.
//
//go:noinline
func growStack(levels int) byte {
	var frame [1024]byte
	if frame[levels%len(frame)] = 1; levels > 0 {
		return growStack(levels-1) + frame[0]
	}
	return frame[1]
}

func TestALocalPointerThatIsKeptFollowsItsStack(t *testing.T) {
	var array [8]int
	p := Local(&array)
	for i := range array {
		growStack(8 << i)
		p[i] = i + 1
	}
	if array != [8]int{1, 2, 3, 4, 5, 6, 7, 8} {
		t.Errorf("writes through the pointer leave %v", array)
	}
}

func TestARowSumRoundsAsAxpyDoes(t *testing.T) { everyPath(t, rowSums, rowSums) }

func rowSums[T Float](t *testing.T, r *Routines[T], _ float64) {
	rng := rand.New(rand.NewPCG(7, 8))
	for _, n := range []int{0, 5, 8, 70, 131} {
		for count := range 3 * TileRows {
			got := wholes[float64](rng, n, 50)
			want, sum := slices.Clone(got), r.RowSum(got)
			for range count {
				row, weight := wholes[T](rng, n+3, 50), rng.NormFloat64()
				sum.Add(weight, row)
				r.Axpy(want, weight, row)
			}
			if sum.Flush(); !slices.Equal(got, want) {
				t.Fatalf("%d rows of %d sum to %v, want %v", count, n, got, want)
			}
		}
	}
}

func TestScansFindTheBestEntry(t *testing.T) { everyPath(t, scans, scans) }

func scans[T Float](t *testing.T, r *Routines[T], eps float64) {
	rng, confusion := rand.New(rand.NewPCG(7, 8)), T(0x1p17*eps)
	for _, n := range []int{ScanBlock, 5 * ScanBlock, MaxScan} {
		grad, barrier, diagonal := wholes[T](rng, n, 1e6), wholes[T](rng, n, 2), wholes[T](rng, n, 99)
		ki, kj := wholes[T](rng, n, 50), wholes[T](rng, n, 50)
		var least, gap, best T = 1e30, 0, 0
		want := make([]T, n)
		gain := func(i int) T { return (want[i] - 1000) * (want[i] - 1000) / max(30+diagonal[i]-2*ki[i], 0.5) }
		for i := range grad {
			want[i] = grad[i] - 2*(ki[i]-kj[i])
			if barrier[i] *= 1e30; barrier[i] == 0 {
				least, gap, best = min(least, want[i]), max(gap, want[i]-1000), max(best, gain(i))
			}
		}
		if i := r.Step(grad, barrier, ki, kj, -2); !slices.Equal(grad, want) || grad[i]+barrier[i]-least > confusion*max(least, -least) {
			t.Errorf("step of %d chose %v, want %v", n, grad[i], least)
		}
		// For x = 1+f, the reciprocal is taken as 1 − f/2, which is at most 9/8 of 1/x.
		if j, got := r.Partner(grad, barrier, diagonal, ki, 1000, 30, 0.5); got != gap || barrier[j] != 0 || gain(j) < best*8/9*(1-confusion) {
			t.Errorf("partner of %d has gain %v and gap %v, want %v and %v", n, gain(j), got, best, gap)
		}
	}
}

// The assembler silently gives an instruction its AVX-512 encoding when an operand needs it.
func TestAVX2RoutinesUseOnlyAVX2Registers(t *testing.T) {
	source, err := os.ReadFile("routines_amd64.s")
	if err != nil {
		t.Fatal(err)
	}
	wide := regexp.MustCompile(`\b([XY](1[6-9]|[23]\d)|Z\d+|K\d)\b`)
	for routine := range strings.SplitSeq(string(source), "// func ") {
		if strings.HasPrefix(routine, "avx2") && (wide.MatchString(routine) || strings.Contains(routine, "AVX512")) {
			t.Errorf("%.30s… needs AVX-512", routine)
		}
	}
}
