package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/spectrum"
)

// learnedShare is how much of a degree the fit must recover for it to count as learned.
const learnedShare = 0.9

// A sphereReport is the spectrum of a kernel on the sphere.
type sphereReport struct {
	spectrumHeading
	Method           string         `json:"method"`
	Degrees          []sphereDegree `json:"degrees"`
	Decay            spectrum.Decay `json:"decay"`
	Negative         []int          `json:"negative_degrees"`
	Unlearnable      []int          `json:"unlearnable_degrees"`
	Fault            string         `json:"fault,omitzero"`
	Tail             spectrum.Value `json:"tail"`
	Lambda           float64        `json:"lambda"`
	Rows             int64          `json:"rows,omitzero"`
	DegreesOfFreedom *float64       `json:"degrees_of_freedom,omitzero"`

	learning *spectrum.Learning // nil if the kernel is not valid
	penalty  bool
}

type sphereDegree struct {
	Degree         int             `json:"degree"`
	Multiplicity   string          `json:"multiplicity"`
	Certified      bool            `json:"certified"`
	Coefficient    spectrum.Value  `json:"coefficient"`
	Eigenvalue     spectrum.Value  `json:"eigenvalue"`
	MeanEigenvalue spectrum.Value  `json:"mean_eigenvalue"`
	Taylor         *spectrum.Value `json:"taylor,omitzero"`
	Penalty        *spectrum.Value `json:"penalty,omitzero"`
	RowsToLearn    *spectrum.Value `json:"rows_to_learn,omitzero"`
	Error          *float64        `json:"error,omitzero"`
}

func optional(v spectrum.Value, ok bool) *spectrum.Value {
	if !ok {
		return nil
	}
	return &v
}

func (f *spectrumFlags) onSphere(ctx context.Context, k *kernel.Kernel) (*sphereReport, error) {
	s, err := spectrum.OnSphere(ctx, k, f.dim, f.degree, f.opts)
	if err != nil {
		return nil, err
	}
	r := &sphereReport{
		spectrumHeading: f.heading(k.String()), Method: s.Method, Decay: s.Decay(), Tail: s.Tail, Lambda: f.lambda, penalty: f.penalty,
		Negative: append([]int{}, s.Negative()...), Unlearnable: append([]int{}, s.Unlearnable()...),
	}
	for n, d := range s.Degrees {
		r.Degrees = append(r.Degrees, sphereDegree{
			Degree: n, Multiplicity: d.Multiplicity.String(), Certified: d.Coefficient.Certified(),
			Coefficient: d.Coefficient, Eigenvalue: d.Eigenvalue, MeanEigenvalue: d.MeanEigenvalue, Penalty: optional(d.Penalty()),
		})
	}
	if f.taylor {
		a, err := spectrum.Taylor(ctx, k, f.degree, f.opts)
		if err != nil {
			return nil, fmt.Errorf("--taylor: %w", err)
		}
		for n := range a {
			r.Degrees[n].Taylor = &a[n]
		}
	}
	r.learning, err = s.Learning(ctx, f.lambda)
	if _, invalid := errors.AsType[*spectrum.InvalidError](err); invalid {
		r.Fault = err.Error()
		return r, nil
	} else if err != nil {
		return nil, err
	}
	for n := range r.Degrees {
		r.Degrees[n].RowsToLearn = optional(r.learning.RowsToLearn(n, learnedShare))
	}
	if f.rows > 0 {
		stage := r.learning.At(float64(f.rows))
		r.Rows, r.DegreesOfFreedom = f.rows, &stage.DegreesOfFreedom
		for n := range r.Degrees {
			r.Degrees[n].Error = &stage.Errors[n]
		}
	}
	return r, nil
}

const estimateNote = "estimates\t~ marks a value without a proof, and ~0 one that cannot be told from zero\n"

// valueCell leaves room for a sign, so that the digits of a column line up.
func valueCell(v spectrum.Value) string {
	switch {
	case !v.Certified():
		return "~" + v.String()
	case v.Sign() < 0:
		return v.String()
	}
	return " " + v.String()
}

// countCell writes a whole number, to four digits if it is long.
func countCell(digits string) string {
	if len(digits) <= 12 {
		return digits
	}
	v, _ := new(big.Float).SetString(digits)
	return v.Text('e', 3)
}

func (r *sphereReport) write(w io.Writer) {
	fmt.Fprintf(w, "%s on %s\n\n", r.Kernel, r.place())
	or := func(v *spectrum.Value, absent string) string {
		if v == nil {
			return absent
		}
		return valueCell(*v)
	}
	columns := []struct {
		name  string
		shown bool
		cell  func(d *sphereDegree) string
	}{
		{"multiplicity", true, func(d *sphereDegree) string { return countCell(d.Multiplicity) }},
		{" coefficient", true, func(d *sphereDegree) string { return valueCell(d.Coefficient) }},
		{" eigenvalue", true, func(d *sphereDegree) string { return valueCell(d.Eigenvalue) }},
		{" mean eigenvalue", true, func(d *sphereDegree) string { return valueCell(d.MeanEigenvalue) }},
		{" Taylor coefficient", r.Degrees[0].Taylor != nil, func(d *sphereDegree) string { return valueCell(*d.Taylor) }},
		{" penalty", r.penalty, func(d *sphereDegree) string { return or(d.Penalty, " infinite") }},
		{"rows to learn", r.learning != nil, func(d *sphereDegree) string { return rowsCell(d.RowsToLearn) }},
		{"error", r.Rows > 0, func(d *sphereDegree) string { return strconv.FormatFloat(*d.Error, 'g', 3, 64) }},
	}
	for n := -1; n < len(r.Degrees); n++ {
		cells := []string{"degree"}
		if n >= 0 {
			cells[0] = strconv.Itoa(n)
		}
		for _, c := range columns {
			if c.shown && n < 0 {
				cells = append(cells, c.name)
			} else if c.shown {
				cells = append(cells, c.cell(&r.Degrees[n]))
			}
		}
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	r.writeSummary(w)
}

func rowsCell(rows *spectrum.Value) string {
	switch {
	case rows == nil:
		return "never"
	case rows.Log10() >= 6:
		return rows.String()
	}
	rounded, _ := strconv.ParseFloat(rows.String(), 64)
	return strconv.FormatFloat(rounded, 'f', 0, 64)
}

func (r *sphereReport) writeSummary(w io.Writer) {
	fmt.Fprintf(w, "\nmethod\t%s\ndecay\t%v\n", r.Method, r.Decay)
	if len(r.Negative) > 0 {
		fmt.Fprintf(w, "negative\t%s\n", listDegrees(r.Negative))
	}
	if len(r.Unlearnable) > 0 {
		fmt.Fprintf(w, "cannot learn\t%s\n", listDegrees(r.Unlearnable))
	}
	if r.learning == nil {
		fmt.Fprintf(w, "verdict\t%s\n", r.Fault)
	} else {
		if r.Tail.Sign() > 0 {
			fmt.Fprintf(w, "tail\t%s of k(x,x) lies beyond degree %d\n", r.Tail.BigFloat().Text('g', min(3, r.Tail.Digits())), len(r.Degrees)-1)
		}
		fmt.Fprintf(w, "learning\tpredicted for ridge with lambda = %v; a degree is learned once %v%% of it is recovered\n", r.Lambda, 100*learnedShare)
	}
	if r.Rows > 0 {
		fmt.Fprintf(w, "at %d rows\t%.4g degrees of freedom; the error is that on a noiseless target of mean square 1\n", r.Rows, *r.DegreesOfFreedom)
	}
	if slices.ContainsFunc(r.Degrees, func(d sphereDegree) bool { return !d.Certified || d.Taylor != nil && !d.Taylor.Certified() }) {
		fmt.Fprint(w, estimateNote)
	}
}

// listDegrees shortens each long run of equal steps, as in "degrees 0, 3, 5, …, 19".
func listDegrees(degrees []int) string {
	var parts []string
	for i := 0; i < len(degrees); i++ {
		end := i + 1
		for end+1 < len(degrees) && degrees[end+1]-degrees[end] == degrees[i+1]-degrees[i] {
			end++
		}
		if parts = append(parts, strconv.Itoa(degrees[i])); end-i > 3 {
			parts, i = append(parts, strconv.Itoa(degrees[i+1]), "…", strconv.Itoa(degrees[end])), end
		}
	}
	if len(degrees) == 1 {
		return "degree " + parts[0]
	}
	return "degrees " + strings.Join(parts, ", ")
}

// A ballReport is the spectrum of a kernel on the ball.
type ballReport struct {
	spectrumHeading
	Degrees  []ballDegree `json:"degrees"`
	Negative []int        `json:"negative_degrees"`
}

type ballDegree struct {
	Degree          int              `json:"degree"`
	Multiplicity    string           `json:"multiplicity"`
	Certified       bool             `json:"certified"`
	Eigenvalues     []spectrum.Value `json:"eigenvalues"`
	MeanEigenvalues []spectrum.Value `json:"mean_eigenvalues"`
}

func (f *spectrumFlags) onBall(ctx context.Context, k *kernel.Kernel) (*ballReport, error) {
	b, err := spectrum.OnBall(ctx, k, f.dim, f.degree, f.opts)
	if err != nil {
		return nil, err
	}
	r := &ballReport{spectrumHeading: f.heading(k.String()), Negative: []int{}}
	for n, d := range b.Degrees {
		none := []spectrum.Value{}
		r.Degrees = append(r.Degrees, ballDegree{n, d.Multiplicity.String(), d.Certified, append(none, d.Eigenvalues...), append(none, d.MeanEigenvalues...)})
		if slices.ContainsFunc(d.Eigenvalues, func(v spectrum.Value) bool { return v.Sign() < 0 }) {
			r.Negative = append(r.Negative, n)
		}
	}
	return r, nil
}

func (r *ballReport) write(w io.Writer) {
	fmt.Fprintf(w, "%s on %s\n\ndegree\tmultiplicity\t eigenvalues\n", r.Kernel, r.place())
	certified := true
	for _, d := range r.Degrees {
		var cells []string
		for _, v := range d.Eigenvalues {
			cells = append(cells, valueCell(v))
		}
		if cells == nil {
			cells = []string{map[bool]string{true: " 0", false: "~0"}[d.Certified]}
		}
		fmt.Fprintf(w, "%d\t%s\t%s\n", d.Degree, countCell(d.Multiplicity), strings.Join(cells, "\t"))
		certified = certified && d.Certified
	}
	if len(r.Negative) > 0 || !certified {
		fmt.Fprintln(w)
	}
	if len(r.Negative) > 0 {
		fmt.Fprintf(w, "negative\t%s, so the kernel is not valid on this ball\n", listDegrees(r.Negative))
	}
	if !certified {
		fmt.Fprint(w, estimateNote)
	}
}
