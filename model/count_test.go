package model

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// Random tournaments have cycles and ties, and some of their results are too close to call.
func TestALeaderWinsTheFullVote(t *testing.T) {
	rng, early := rand.New(rand.NewPCG(1, 2)), 0
	for trial := range 2000 {
		classes := 2 + rng.IntN(6)
		leads, votes := make([]float64, classes*classes), make([]int, classes)
		for a := range classes {
			for b := a + 1; b < classes; b++ {
				v := rng.NormFloat64()
				if v < 0 {
					votes[a]++
				} else {
					votes[b]++
				}
				leads[a*classes+b], leads[b*classes+a] = v, v
			}
		}
		isClear, bound := trial%2 == 0, 0.1
		if isClear {
			bound = 0
		}
		s, standings := &screen{bound: bound, parts: new(Model).parts()}, make([]standing, classes)
		winner, next, rounds := undecided, rng.IntN(classes), 0
		for ; next != undecided; rounds++ {
			sums := slices.Clone(leads[next*classes:][:classes])
			for i := range sums {
				sums[i] += bound * (2*rng.Float64() - 1)
			}
			s.record(standings, next, sums, make([]float64, classes))
			winner, next = leader(standings)
		}
		if want := slices.Index(votes, slices.Max(votes)); winner != want && (winner != undecided || isClear) || rounds >= classes {
			t.Fatalf("trial %d: class %d leads after %d rounds, but the votes are %v", trial, winner, rounds, votes)
		}
		if winner != undecided && rounds < classes-1 {
			early++
		}
	}
	if early < 500 {
		t.Errorf("only %d votes ended early", early)
	}
}
