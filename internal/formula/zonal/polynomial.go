package zonal

import (
	"context"
	"math/big"

	"github.com/mercer-kernels/mercer/internal/formula/effort"
)

// Exact returns b_0 to b_degree of the polynomial Σ a[m] t^m.
//
// They are b_n = Σ_j a_{n+2j} g(n,j), where g(n,0) = Π_{i<n} (i+d−2)/(2i+d−2)
// and g(n,j+1)/g(n,j) = (n+2j+1)(n+2j+2)/(2(j+1)(2n+2j+d)).
func Exact(ctx context.Context, a []*big.Rat, dim, degree int) []*big.Rat {
	common := big.NewInt(1)
	for _, c := range a {
		common.Mul(common, new(big.Int).Quo(c.Denom(), new(big.Int).GCD(nil, nil, common, c.Denom())))
	}
	whole := make([]big.Int, len(a))
	for m, c := range a {
		whole[m].Mul(c.Num(), whole[m].Quo(common, c.Denom()))
	}
	b := make([]*big.Rat, degree+1)
	leading := new(big.Rat).SetFrac(big.NewInt(1), common)
	for n := range b {
		if n >= len(a) {
			b[n] = new(big.Rat)
			continue
		}
		if n > 1 {
			leading.Mul(leading, big.NewRat(int64(n+dim-3), int64(2*n+dim-4)))
		}
		// Horner's rule on a fraction that is reduced once, at the end.
		var num, term big.Int
		den := big.NewInt(1)
		for j := (len(a) - 1 - n) / 2; j >= 0; j-- {
			if m := int64(n + 2*j); num.Sign() != 0 {
				num.Mul(&num, big.NewInt((m+1)*(m+2)))
				den.Mul(den, big.NewInt(2*int64(j+1)*int64(2*n+2*j+dim)))
			}
			num.Add(&num, term.Mul(&whole[n+2*j], den))
		}
		words := float64(len(num.Bits()) + len(den.Bits()))
		effort.Spend(ctx, float64(len(a)-n)*(1+words/200)+words*words/40)
		b[n] = new(big.Rat).SetFrac(&num, den)
		b[n].Mul(b[n], leading)
	}
	return b
}
