package cli

import (
	"errors"
	"fmt"
	"math"
	"strconv"
)

// A positive is a flag's number that cannot be set to 0, which options take for "the default".
type positive float64

func (p *positive) Type() string   { return "number" }
func (p *positive) String() string { return strconv.FormatFloat(float64(*p), 'g', -1, 64) }

func (p *positive) Set(text string) error {
	v, err := strconv.ParseFloat(text, 64)
	if err != nil || !(v > 0 && v <= math.MaxFloat64) {
		return errors.New("give a positive number")
	}
	*p = positive(v)
	return nil
}

// notNegative parses a flag for which 0 is a value, and nil the default.
func notNegative(target **float64) func(string) error {
	return func(text string) error {
		v, err := strconv.ParseFloat(text, 64)
		if err != nil || !(v >= 0 && v <= math.MaxFloat64) {
			return errors.New("give a number that is 0 or more")
		}
		*target = &v
		return nil
	}
}

func atLeast(least int, target *int) func(string) error {
	return func(text string) (err error) {
		if *target, err = strconv.Atoi(text); err != nil || *target < least {
			return fmt.Errorf("give a whole number of at least %d", least)
		}
		return nil
	}
}
