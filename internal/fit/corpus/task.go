package corpus

import "github.com/mercer-kernels/mercer/data"

// GuessClasses reports whether ridge should take a numeric target for the labels of classes, and says so
// in a note. The target needs each of its different values only once, and stands for the given number of rows.
func GuessClasses(y data.Target, rows int, note func(string)) bool {
	const repeats = 5 // Integers that seldom repeat are a small sample of a quantity.
	if _, err := y.Values(); err != nil || !y.IsCategorical() {
		return false
	}
	classes, _, _ := y.Classes() // which has no error for a few integers
	if len(classes) < 2 || rows < repeats*len(classes) {
		return false
	}
	note("the target looks like classes, so ridge predicts labels; --task regress fits it as a quantity")
	return true
}
