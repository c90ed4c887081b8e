package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/model"
)

func (a *app) inspectCommand() *cobra.Command {
	var f mapFlags
	cmd := &cobra.Command{
		Use:   "inspect MODEL",
		Short: "Describe a saved model",
		Long: `Describe a saved model: how it was fitted, its columns and their scaling, and its regulariser
Ω[f] = ½ Σ αᵢαⱼ k(xᵢ,xⱼ), which measures how rough the function is under its kernel.

--plot draws its prediction as a curve over one column, or as a map over two.`,
		Example: `  mercer inspect letter.model
  mercer inspect letter.model --json
  mercer inspect zinc.model --plot zinc.png --over x,y --at river=0.1 --data soil.csv`,
		Args: arguments,
		RunE: func(cmd *cobra.Command, args []string) error {
			pic, err := a.picture(f.plot, args[0], f.rows)
			if err != nil {
				return err
			}
			m, err := a.loadModel(args[0])
			if err == nil {
				err = a.drawSlice(cmd.Context(), &f, pic, m)
			}
			if err != nil {
				return err
			}
			report := inspectReport{describeModel(m), describeColumns(m.Schema())}
			if report.Regulariser, err = fitted.Of(m).Regulariser(cmd.Context()); err != nil {
				return err
			}
			return a.report(report, report.write)
		},
	}
	f.register(a, cmd)
	return cmd
}

// loadModel reads a model from a file, or from stdin for "-".
func (a *app) loadModel(path string) (*model.Model, error) {
	if path == "-" {
		return model.Read(a.stdin)
	}
	return model.Load(path)
}

// A modelReport is what both train and inspect say of a model.
type modelReport struct {
	model.Summary
	Features int        `json:"features"`
	Scale    data.Scale `json:"scale"`
	Target   string     `json:"target,omitempty"`
	Classes  []string   `json:"classes,omitempty"`

	Probabilities bool    `json:"probabilities,omitempty"`
	LaplaceScale  float64 `json:"laplace_scale,omitempty"` // of a calibrated regressor's errors
}

func describeModel(m *model.Model) modelReport {
	schema := m.Schema()
	laplace := cmp.Or(fitted.Of(m).Calibration, &fitted.Calibration{}).Laplace
	return modelReport{m.Summary(), dataset.SchemaOf(schema).Inputs(), schema.Scale(), dataset.SchemaOf(schema).Layout().Target, m.Classes(), fitted.Of(m).HasProbabilities(), laplace}
}

func (r modelReport) write(w io.Writer) {
	settings := []string{r.Method}
	for _, name := range slices.Sorted(maps.Keys(r.Settings)) {
		settings = append(settings, fmt.Sprintf("%s %.6g", name, r.Settings[name]))
	}
	fmt.Fprintf(w, "method\t%s\n", strings.Join(settings, ", "))
	if r.Precomputed {
		r.Kernel = "precomputed"
	} else if r.Relevance != nil {
		r.Kernel = briefly(r.Kernel)
	}
	fmt.Fprintf(w, "kernel\t%s\ndata\t", r.Kernel)
	if r.Rows > 0 { // which LIBSVM's files do not say
		fmt.Fprintf(w, "%s, ", count(r.Rows, "row"))
	}
	fmt.Fprintf(w, "%s, scaling %s\n", count(r.Features, "feature"), r.Scale)
	if r.Target != "" {
		fmt.Fprintf(w, "target\tcolumn %s\n", printable(r.Target))
	}
	if r.Classes != nil {
		const few = 10
		var shown []string
		for _, class := range r.Classes[:min(few, len(r.Classes))] {
			shown = append(shown, printable(class))
		}
		if len(r.Classes) > few {
			shown = append(shown, "…")
		}
		fmt.Fprintf(w, "classes\t%d: %s\n", len(r.Classes), strings.Join(shown, " "))
	}
	if r.Basis != "" {
		fmt.Fprintf(w, "basis\t%s\n", r.Basis)
	} else {
		fmt.Fprintf(w, "support\t%s\n", count(r.Support, "point"))
	}
	if r.Residual != nil {
		fmt.Fprintf(w, "residual\t%.2g, by %s\n", *r.Residual, r.Solver)
	}
	if r.LogLikelihood != nil {
		fmt.Fprintf(w, "log likelihood\t%.8g\n", *r.LogLikelihood)
	}
	writeLearned(w, r.Summary)
	if r.Jitter != nil {
		fmt.Fprintf(w, "jitter\t%.2g of the diagonal\n", *r.Jitter)
	}
	if r.Eigenvalues != nil {
		fmt.Fprintf(w, "eigenvalues\t%s\n", strings.Trim(fmt.Sprintf("%.6g", r.Eigenvalues), "[]"))
	}
	if r.Probabilities {
		fmt.Fprint(w, "calibrated\tfor predict --probability\n")
	} else if r.LaplaceScale > 0 {
		fmt.Fprintf(w, "calibrated\theld-out errors have the Laplace scale %.6g\n", r.LaplaceScale)
	}
	writeRelevance(w, r.Summary)
	if r.Objective != nil && r.Gap != nil {
		fmt.Fprintf(w, "objective\t%.8g, at a gap of %.2g\n", *r.Objective, *r.Gap)
	}
}

// An inspectReport is the result of inspect.
type inspectReport struct {
	modelReport
	Columns []columnReport `json:"columns"`
}

// A columnReport describes a feature, which enters the kernel as (x − shift) / spread.
type columnReport struct {
	Name     string  `json:"name"`
	Category string  `json:"category,omitempty"`
	Shift    float64 `json:"shift"`
	Spread   float64 `json:"spread"`
	sphere   bool
}

func describeColumns(schema *data.Schema) []columnReport {
	layout, columns := dataset.SchemaOf(schema).Layout(), []columnReport{}
	if layout.Columns == nil && dataset.SchemaOf(schema).IsIdentity() {
		return columns // Bare numbers of columns would say nothing.
	}
	shift, spread := dataset.SchemaOf(schema).Scaling()
	for j := range dataset.SchemaOf(schema).Inputs() {
		c := columnReport{Name: strconv.Itoa(j + 1), Shift: shift[j], Spread: spread[j]}
		if layout.Columns != nil {
			from := layout.Columns[j]
			c.Name, c.Category, c.sphere = from.Name, from.Category, from.Kind == dataset.Latitude || from.Kind == dataset.Longitude
		} else if layout.Indices != nil {
			c.Name = strconv.FormatUint(layout.Indices[j], 10)
		}
		columns = append(columns, c)
	}
	return columns
}

func (r inspectReport) write(w io.Writer) {
	const few = 30
	r.modelReport.write(w)
	if r.Regulariser != nil {
		fmt.Fprintf(w, "regulariser\tΩ[f] = %.8g\n", *r.Regulariser)
	}
	if len(r.Columns) > 0 {
		fmt.Fprint(w, "\nfeature\tminus\tdivided by\n")
	}
	for _, c := range r.Columns[:min(few, len(r.Columns))] {
		name := printable(c.Name)
		if c.Category != "" {
			name += " = " + printable(c.Category)
		} else if c.sphere {
			name += " (on the sphere)"
		}
		fmt.Fprintf(w, "%s\t%.6g\t%.6g\n", name, c.Shift, c.Spread)
	}
	if len(r.Columns) > few {
		fmt.Fprintf(w, "and %d more, which --json lists\n", len(r.Columns)-few)
	}
}

// printable quotes text from a user's file if it has spaces, or characters that a terminal would act on.
func printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return r == ' ' || r == unicode.ReplacementChar || !unicode.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
