package check

import (
	"fmt"
	"strings"
)

// A Verdict is the answer of a check.
type Verdict string

// The verdicts.
const (
	Valid     Verdict = "valid"
	Invalid   Verdict = "invalid"
	Undecided Verdict = "undecided"
)

// A Report holds a verdict and its evidence. Numbers that can leave the range of float64 are decimal strings.
type Report struct {
	Verdict Verdict `json:"verdict"`
	Reason  string  `json:"reason"`

	Kernel string  `json:"kernel,omitempty"`
	Domain Domain  `json:"domain,omitempty"` // empty for rows or a matrix
	Dim    int     `json:"dim,omitempty"`    // 0 for every dimension
	Radius float64 `json:"radius,omitempty"`
	Rows   int     `json:"rows,omitempty"` // of the data or the matrix

	// Proof lists the rules that were applied, each after those that it rests on.
	Proof []string `json:"proof,omitempty"`
	// FirstNegativeDegree and Coefficient are those of b_n on the sphere of a given dimension, and otherwise of a_n.
	FirstNegativeDegree *int     `json:"first_negative_degree,omitempty"`
	Coefficient         string   `json:"coefficient,omitempty"`
	Witness             *Witness `json:"witness,omitempty"`
	// CheckedToDegree says how far an undecided kernel was expanded without meeting a negative coefficient.
	CheckedToDegree *int `json:"checked_to_degree,omitempty"`

	// ConditionallyValid is set if the kernel is not shown to be valid, but is on weights that sum to zero. That is enough for an SVM.
	ConditionallyValid bool `json:"conditionally_valid"`
	// ValidToDim is the largest dimension in which an invalid kernel is proved valid, or 0.
	ValidToDim int      `json:"valid_to_dim,omitempty"`
	Nearest    *Nearest `json:"nearest,omitempty"`

	// Elsewhere holds the verdicts on the other two domains, from a shorter search.
	Elsewhere map[Domain]Verdict `json:"elsewhere,omitempty"`

	selects    bool // the kernel names columns
	isSingular bool // the kernel is undefined or unbounded
}

// A Witness gives weights c to some points or rows, so that c′Kc is negative.
// Points may have fewer coordinates than the dimension, and the rest are then zero.
type Witness struct {
	Columns []string   `json:"columns,omitempty"` // that the points' coordinates belong to, if the kernel names any
	Points  [][]string `json:"points,omitempty"`
	Rows    []int      `json:"rows,omitempty"` // counted from 1, the heaviest first
	Weights []string   `json:"weights,omitempty"`
	Form    string     `json:"form,omitempty"` // c′Kc; empty if the fault of the rows is another, such as asymmetry
}

// Nearest is the kernel on the sphere without its negative coefficients, cut off at a moderate degree.
type Nearest struct {
	Kernel   string  `json:"kernel"`
	Distance float64 `json:"distance"` // the root mean square of the difference, over pairs of points
}

// question says what the verdict is about.
func (r *Report) question() string {
	dim := fmt.Sprintf("dimension %d", r.Dim)
	if r.Dim == 0 {
		dim = "every dimension at once"
	}
	switch {
	case r.Domain == "" && r.Rows == 1:
		return "on 1 row"
	case r.Domain == "":
		return fmt.Sprintf("on %d rows", r.Rows)
	case r.selects && r.Dim == 0:
		dim = "the columns that it selects"
	}
	switch {
	case r.Domain == Space:
		return "in all of space, in " + dim
	case r.Radius != 1:
		return fmt.Sprintf("on the %s of radius %v, in %s", r.Domain, r.Radius, dim)
	}
	return fmt.Sprintf("on the unit %s, in %s", r.Domain, dim)
}

// String writes the report for reading. It leaves out the middle of a long proof, and the points of a long witness.
func (r *Report) String() string {
	var b strings.Builder
	line := func(label, format string, args ...any) {
		fmt.Fprintf(&b, "%-10s %s\n", label, fmt.Sprintf(format, args...))
	}
	line(string(r.Verdict), "%s", strings.TrimSpace(r.Kernel+" "+r.question()))
	line("because", "%s", r.Reason)
	const ends = 8
	for i, step := range r.Proof {
		switch {
		case i == 0:
			line("proof", "1. %s", step)
		case i < ends || i >= len(r.Proof)-ends:
			line("", "%d. %s", i+1, step)
		case i == ends:
			line("", "…")
		}
	}
	if w := r.Witness; w != nil && w.Form != "" {
		w.write(line)
		if w.Columns != nil {
			line("columns", "(%s)", strings.Join(w.Columns, ", "))
		}
	}
	if r.ConditionallyValid {
		line("but", "it is conditionally valid, which is enough for an SVM")
	}
	if r.ValidToDim > 0 {
		line("but", "it is valid up to dimension %d", r.ValidToDim)
	}
	if r.Nearest != nil {
		line("nearest", "%s is valid, and differs by %.3g in root mean square", r.Nearest.Kernel, r.Nearest.Distance)
	}
	for _, domain := range domains {
		if verdict, ok := r.Elsewhere[domain]; ok {
			line(string(domain), "%s", verdict)
		}
	}
	return strings.TrimSuffix(b.String(), "\n")
}

func (w *Witness) write(line func(label, format string, args ...any)) {
	const most = 12
	if len(w.Weights) > most {
		line("witness", "c'Kc = %s, with %d weights that --json lists", w.Form, len(w.Weights))
		return
	}
	line("witness", "c'Kc = %s, with these weights c:", w.Form)
	for i, weight := range w.Weights {
		if w.Points == nil {
			line("", "%s at row %d", weight, w.Rows[i])
		} else {
			line("", "%s at (%s)", weight, strings.Join(w.Points[i], ", "))
		}
	}
}
