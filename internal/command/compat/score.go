package compat

// A score gathers LIBSVM's figures for some predictions. It updates the means as Welford does,
// so that a large offset costs no accuracy.
type score struct {
	rows, correct   int
	squares         float64 // of the errors
	truth, guess    float64 // means
	tt, gg, crossed float64 // sums of products of the deviations from those
}

func (s *score) add(truths, guesses []float64) {
	for i, truth := range truths {
		guess := guesses[i]
		if s.rows++; guess == truth {
			s.correct++
		}
		dt, dg := truth-s.truth, guess-s.guess
		s.truth, s.guess = s.truth+dt/float64(s.rows), s.guess+dg/float64(s.rows)
		s.tt, s.gg, s.crossed = s.tt+dt*(truth-s.truth), s.gg+dg*(guess-s.guess), s.crossed+dt*(guess-s.guess)
		s.squares += (guess - truth) * (guess - truth)
	}
}

func (s *score) percent() string     { return short(100 * float64(s.correct) / float64(s.rows)) }
func (s *score) meanSquare() string  { return short(s.squares / float64(s.rows)) }
func (s *score) correlation() string { return short(s.crossed / s.tt * (s.crossed / s.gg)) }
