package worker

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
)

// line asks about four points on y = 2x. The ends of either fold lie 2 apart.
func line(changes message) message {
	request := message{
		"do": "cross", "method": "svr", "kernel": "linear", "cost": 100, "epsilon": 0, "tolerance": 1e-9, "trials": 1,
		"x": []float64{0, 1, 2, 3}, "columns": 1, "y": []float64{0, 2, 4, 6}, "folds": []int{0, 1, 0, 1},
	}
	maps.Copy(request, changes)
	return request
}

func TestEachTrialPredictsTheHeldOutRows(t *testing.T) {
	p := start(t, nil)
	// The flattest line within 1 of two of the points has the slope 1, and passes through their middle.
	reply := p.ask(line(message{"trials": 2, "1 epsilon": 1}))
	if !floats.EqualApprox(array[float64](reply, "values"), []float64{0, 2, 4, 6, 2, 2, 4, 4}, 1e-5) {
		t.Errorf("got %v", reply)
	}
	// The boundaries lie halfway between the training rows, at 5.5 and 3.
	reply = p.ask(line(message{"method": "svc", "x": []float64{0, 4, 6, 7}, "y": []float64{0, 0, 1, 1}}))
	if !slices.Equal(array[int32](reply, "class"), []int32{0, 1, 1, 1}) {
		t.Errorf("got %v", reply)
	}
}

func TestAGammaRuleSeesNoHeldOutRow(t *testing.T) {
	p, folds := start(t, nil), []int{-1, 0, -1, 0}
	// The rows 0 and 2 have the variance 1, and all four have 1.25.
	ruled := p.ask(line(message{"kernel": "rbf(gamma=gamma)", "folds": folds, "gamma rule": "scale"}))
	given := p.ask(line(message{"kernel": "rbf(gamma=gamma)", "folds": folds, "gamma": 1}))
	if got := array[float64](ruled, "values"); len(got) != 4 || !slices.Equal(got, array[float64](given, "values")) {
		t.Errorf("the rule gives %v, and its value %v", ruled, given)
	}
}

func TestABadCrossValidationIsRefused(t *testing.T) {
	p := start(t, nil)
	for _, c := range []struct {
		changes message
		want    string
	}{
		{message{"method": "ridge"}, "needs an SVM"},
		{message{"trials": 0}, "needs an SVM"},
		{message{"folds": []int{0, 1, 0, 1, -1}}, "folds for 5"},
		{message{"folds": []int{0, 1, 0, 9}}, "counted from 0"},
		{message{"folds": []int{0, 0, 0, 0}}, "no row"},
		{message{"y": []float64{1, 2}}, "2 targets"},
		{message{"0 cost": -1}, "cost is -1"},
		{message{"0 kernel": "t +"}, "t +"},
		{message{"kernel": "rbf(gamma=gamma)", "gamma rule": "scale"}, "gamma"},
	} {
		reply := p.ask(line(c.changes))
		if !strings.Contains(strings.Join(array[string](reply, "error"), " "), c.want) {
			t.Errorf("%v gives %v, want an error with %q", c.changes, reply, c.want)
		}
	}
}
