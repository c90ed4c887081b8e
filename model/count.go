package model

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/resource"
)

// undecided stands in place of a class for a row that a screen cannot settle.
const undecided = -1

// A count is the vote on some rows.
type count struct {
	*screen
	x       *data.Rows
	winners []int
	values  []float64 // if not nil, receives the decision values of two classes

	standings []standing // for each row and class
	next      []int      // for each row, the class whose machines it waits for, or undecided
}

// A standing is what is known of one class for one row.
type standing struct {
	wins, losses int32   // by more than the error
	promise      float32 // orders the classes that have equal losses
	counted      bool    // all its machines have been evaluated
}

// run groups the rows by their most promising class and evaluates its machines, as long as any group is large enough.
func (c *count) run(ctx context.Context) error {
	ctx, release := resource.Scope(ctx)
	defer release()
	rows, classes := c.x.Len(), len(c.parts.Classes)
	if err := resource.Take(ctx, "counting votes", ballotBytes*int64(rows)*int64(classes)); err != nil {
		return err
	}
	c.standings, c.next = make([]standing, rows*classes), make([]int, rows)
	for i := range c.winners {
		c.winners[i] = undecided
	}
	if err := c.guess(ctx); err != nil {
		return err
	}
	for {
		groups := make([][]int, classes)
		for i, class := range c.next {
			if class != undecided {
				groups[class] = append(groups[class], i)
			}
		}
		groups = slices.DeleteFunc(groups, func(rows []int) bool {
			return len(rows) == 0 || len(rows) < groupSize(c.parts) && !c.contest(c.next[rows[0]]).IsPacked()
		})
		if len(groups) == 0 {
			return nil
		}
		slices.SortFunc(groups, func(a, b []int) int { return len(b) - len(a) })
		if err := parallel.For(ctx, len(groups), func(g int) error { return c.challenge(ctx, c.next[groups[g][0]], groups[g]) }); err != nil {
			return err
		}
	}
}

// guess starts each row at the class with the nearest centre.
func (c *count) guess(ctx context.Context) error {
	if c.centres == nil {
		return nil
	}
	classes := len(c.parts.Classes)
	sums := make([]float64, len(c.standings))
	err := c.centres.Evaluate(ctx, sums, c.x, nil)
	for i := range c.next {
		nearness := sums[i*classes:][:classes]
		floats.Add(nearness, c.offsets)
		c.next[i] = floats.MaxIdx(nearness)
	}
	return err
}

// challenge evaluates the machines of one class for some rows.
func (c *count) challenge(ctx context.Context, class int, rows []int) error {
	classes := len(c.parts.Classes)
	biases := make([]float64, classes) // for each rival
	for rival := range classes {
		if rival != class {
			biases[rival] = c.parts.Bias[c.output(class, rival)]
		}
	}
	sums := make([]float64, len(rows)*classes)
	if err := c.contest(class).Evaluate(ctx, sums, c.x, rows); err != nil {
		return err
	}
	for at, i := range rows {
		standings, sums := c.standings[i*classes:][:classes], sums[at*classes:][:classes]
		c.next[i] = undecided
		if c.values != nil {
			c.values[i] = sums[1] + biases[1]
		}
		if c.record(standings, class, sums, biases) {
			c.winners[i], c.next[i] = leader(standings)
		}
	}
	return nil
}

// record enters the results of a class against its rivals. It reports false for a row that has none.
func (s *screen) record(standings []standing, class int, sums, biases []float64) bool {
	size := 1.0 // the error of float32 grows with the sums
	for _, sum := range sums {
		size = max(size, math.Abs(sum))
	}
	own, margin := &standings[class], s.bound+size*max(s.parts.SingleError, leastError)
	own.counted = true
	for i := range standings {
		rival, lead := &standings[i], sums[i]+biases[i]
		if i < class {
			lead = -lead
		}
		rival.promise = float32(lead)
		switch {
		case rival.counted:
		case lead > margin:
			rival.wins, own.losses = rival.wins+1, own.losses+1
		case lead < -margin:
			own.wins, rival.losses = own.wins+1, rival.losses+1
		}
	}
	return size <= math.MaxFloat64
}

// leader returns the class that wins however the unknown machines vote. If there is none, it returns in second place
// the class to evaluate next, if any could change that. As in a full vote, a tie goes to the earlier class.
func leader(standings []standing) (winner, next int) {
	best, uncounted := 0, 0
	for class, s := range standings {
		if s.wins > standings[best].wins {
			best = class
		}
	}
	winner, next = best, undecided
	for class, s := range standings {
		if !s.counted {
			uncounted++
		}
		mostWins := int32(len(standings)) - 1 - s.losses
		if mostWins < standings[best].wins || mostWins == standings[best].wins && class > best {
			continue
		}
		if class != best {
			winner = undecided
		}
		if !s.counted && (next == undecided || cmp.Or(cmp.Compare(s.losses, standings[next].losses), cmp.Compare(standings[next].promise, s.promise)) < 0) {
			next = class
		}
	}
	if winner != undecided || uncounted < 2 { // the last class has met all the others
		next = undecided
	}
	return winner, next
}
