// Package refute searches for certified evidence that a formula is not a positive definite kernel.
//
// Floating point only steers a search. What it returns holds in ball arithmetic, and a witness holds as it is printed.
package refute

import (
	"context"
	"fmt"
	"math/big"
	"strings"

	"github.com/mercer-kernels/mercer/internal/formula/effort"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/numeric/ball"
)

// A Fault is the evidence against a kernel.
type Fault struct {
	Reason      string // a sentence without its capital and its stop
	Degree      int    // of the first negative coefficient, if there is a Coefficient
	Coefficient string
	Witness     *Witness
	IsSingular  bool // the kernel is undefined or unbounded
}

// A Witness holds points and weights c, as decimals, for which c′Kc is negative.
type Witness struct {
	Points  [][]string
	Weights []string
	Form    string
}

// A Search looks for faults of one kernel.
type Search struct {
	ctx     context.Context
	k       expr.Node
	brief   bool
	doubted *negative // a coefficient whose estimate is negative, though its enclosure may not be
	// Bare leaves out the witness of a fault that stands without one.
	Bare bool
	// Checked is the highest degree up to which a search on the sphere found no negative coefficient, or −1.
	Checked int
}

// The most work that one way of searching, and the witness of a fault that stands without one, may take.
const attemptWork, witnessWork = 1.2e7, 3e7

// firstFault makes attempts until one finds a fault. One that runs out of work leaves some for the next.
func firstFault(ctx context.Context, attempts ...func() *Fault) *Fault {
	for _, attempt := range attempts {
		if fault := effort.Within(ctx, attemptWork, attempt); fault != nil {
			return fault
		}
	}
	return nil
}

// NewSearch returns a search for use inside [effort.Within].
// A brief one keeps to the cheap attempts, as does any on a very long formula.
func NewSearch(ctx context.Context, k expr.Node, brief bool) *Search {
	const long = 300
	return &Search{ctx: ctx, k: k, brief: brief || len(expr.Nodes(k)) > long, Checked: -1}
}

func (w *Witness) fault() *Fault {
	if w == nil {
		return nil
	}
	if len(w.Weights) == 1 {
		return &Fault{Reason: fmt.Sprintf("k(x,x) is %s at x = (%s)", w.Form, strings.Join(w.Points[0], ", ")), Witness: w}
	}
	return &Fault{Reason: fmt.Sprintf("%d points and weights give c'Kc = %s", len(w.Weights), w.Form), Witness: w}
}

// decimal writes the midpoint of a ball to a number of digits, and a ball that may be zero as 0.
func decimal(b ball.Ball, digits int) string {
	if b.Sign() == 0 {
		return "0"
	}
	text := b.Text(digits)
	if size := b.AbsUpper().Log2(); size > -12 && size < 20 {
		return expr.Rational(parse(text)).String()
	}
	mantissa, exponent, _ := strings.Cut(text, "e")
	if strings.Contains(mantissa, ".") {
		mantissa = strings.TrimSuffix(strings.TrimRight(mantissa, "0"), ".")
	}
	return mantissa + "e" + exponent
}

// known writes the leading digits of a ball that has a sign.
func known(b ball.Ball) string { return decimal(b, int(min(max(0.3*b.Accuracy(), 1), 6))) }

func parse(text string) *big.Rat {
	v, _ := new(big.Rat).SetString(text)
	return v
}

func parseAll(texts []string) []*big.Rat {
	values := make([]*big.Rat, len(texts))
	for i, text := range texts {
		values[i] = parse(text)
	}
	return values
}

// integers returns the numerators of some rows over their least common denominator, and that.
func integers(rows ...[]*big.Rat) ([][]*big.Int, *big.Int) {
	common := big.NewInt(1)
	var part big.Int
	for _, row := range rows {
		for _, v := range row {
			if !v.IsInt() && part.Rem(common, v.Denom()).Sign() != 0 {
				common.Mul(common, part.Quo(v.Denom(), part.GCD(nil, nil, common, v.Denom())))
			}
		}
	}
	whole := make([][]*big.Int, len(rows))
	for i, row := range rows {
		for _, v := range row {
			whole[i] = append(whole[i], new(big.Int).Mul(v.Num(), part.Quo(common, v.Denom())))
		}
	}
	return whole, common
}

// dot sets z to x·y.
func dot(z, scratch *big.Int, x, y []*big.Int) *big.Int {
	z.SetInt64(0)
	for i, v := range x {
		if v.Sign() != 0 && y[i].Sign() != 0 {
			z.Add(z, scratch.Mul(v, y[i]))
		}
	}
	return z
}
