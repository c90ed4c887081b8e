package model

import (
	"context"

	"github.com/mercer-kernels/mercer/data"
)

// Screened returns the class that the model's screen gives each scaled row, or −1, and whether it works in 16 bits.
// The classes are nil if the model has no screen.
func (m *Model) Screened(ctx context.Context, x *data.Rows) (classes []int, inHalves bool, err error) {
	exact, err := m.evaluator(ctx)
	if err != nil {
		return nil, false, err
	}
	s := m.screenFor(ctx, exact, x.Len(), false)
	if s == nil {
		return nil, false, nil
	}
	c := &count{screen: s, x: x, winners: make([]int, x.Len())}
	return c.winners, s.bound > 0, c.run(ctx)
}
