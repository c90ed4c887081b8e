package fitted

import "slices"

// A Curve is the polyline through the points (Knots[i], Values[i]), of which there are at least two.
// The knots ascend strictly.
type Curve struct {
	Knots, Values []float64
}

// At evaluates the curve, whose first and last segments go on for ever.
func (c Curve) At(x float64) float64 {
	i, _ := slices.BinarySearch(c.Knots[1:len(c.Knots)-1], x)
	return c.Values[i] + (c.Values[i+1]-c.Values[i])*((x-c.Knots[i])/(c.Knots[i+1]-c.Knots[i]))
}

// Clamped evaluates the curve, which is level beyond its first and last knots.
func (c Curve) Clamped(x float64) float64 {
	return c.At(min(max(x, c.Knots[0]), c.Knots[len(c.Knots)-1]))
}

func (c Curve) isValid() bool {
	for i := 1; i < len(c.Knots); i++ {
		if step := c.Knots[i] - c.Knots[i-1]; !(step > 0) {
			return false
		}
	}
	return len(c.Knots) >= 2 && len(c.Values) == len(c.Knots) && AllFinite(c.Knots) && AllFinite(c.Values)
}

// halves returns the curve whose knots and then values are the numbers.
func halves(numbers []float64) Curve {
	if len(numbers) == 0 {
		return Curve{}
	}
	return Curve{numbers[:len(numbers)/2], numbers[len(numbers)/2:]}
}
