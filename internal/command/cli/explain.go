package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/mercer-kernels/mercer"
	"github.com/mercer-kernels/mercer/explain"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/internal/text/calendar"
)

// explainFlags holds the flags of explain.
type explainFlags struct {
	data dataFlags
	plot string
	opts explain.Options
}

// An explainReport is an explanation of a sample, with the scores of all rows.
type explainReport struct {
	*explain.Report
	Scores *mercer.Scores `json:"scores"`
}

func (a *app) explainCommand() *cobra.Command {
	var f explainFlags
	cmd := &cobra.Command{
		Use:   "explain MODEL DATA [--plot FILE]",
		Short: "Show which columns matter to a model, and how",
		Long: `Show each column's importance, which is the loss that shuffling it adds, and the effect of the most
important on the prediction. With a target in DATA, also show the residuals, or the ROC and calibration curves.

Give rows that training did not see: on its own rows, a model leans on what it has memorised.`,
		Example: `  mercer explain spam.model test.csv --plot why.png
  mercer explain houses.model test.csv --effects area,town --json`,
		Args: arguments,
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("rows") && f.opts.Rows < 2 {
				return usageError(cmd, fmt.Errorf("--rows is %d, but must be at least 2", f.opts.Rows))
			}
			return a.explain(cmd.Context(), &f, args[0], args[1])
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.plot, "plot", "", "`file` to draw in, ending in .svg or .png")
	flags.StringSliceVar(&f.opts.Effects, "effects", nil, "`columns` whose effects to show (default the six most important)")
	flags.IntVar(&f.opts.Rows, "rows", 0, "most rows to draw from the file (default 2000, or fewer beyond 100 columns)")
	f.data.registerFile(cmd)
	a.seedFlag(cmd)
	a.resourceFlags(cmd)
	return cmd
}

func (a *app) explain(ctx context.Context, f *explainFlags, modelPath, path string) error {
	if modelPath == "-" && path == "-" {
		return errors.New("the model and the data cannot both come from stdin: name a file for one")
	}
	picture, err := a.picture(f.plot, append(f.data.files(), modelPath, path)...)
	if err != nil {
		return err
	}
	m, err := a.loadModel(modelPath)
	if err != nil {
		return err
	}
	read := f.data.options()
	read.Schema, f.opts.Seed = m.Schema(), a.seed
	set, err := a.readData(ctx, path, read)
	if err != nil {
		return err
	}
	var r explainReport
	ctx, done := a.progress(ctx, "explaining")
	if r.Report, err = explain.Model(ctx, m, set, f.opts); err == nil {
		r.Scores, err = mercer.Score(resource.Quiet(ctx), m, mercer.Rows(*set))
	}
	done()
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if picture.wanted() {
		if err := picture.draw(r.panels()...); err != nil {
			return err
		}
	}
	return a.report(r, r.write)
}

// lossLabels say what shuffling a column does, for each kind of loss.
var lossLabels = map[string]string{
	"rmse": "RMSE added", "log_loss": "log loss added", "error_rate": "error rate added", "change": "change in the output",
}

func (r explainReport) write(w io.Writer) {
	const mostColumns = 30
	writeScores(w, r.Scores)
	if len(r.Ranking) > 0 {
		fmt.Fprintf(w, "\ncolumn\t%s\t±\teffect, on %s\n", lossLabels[r.Loss], count(r.Rows, "row"))
	}
	for i, column := range r.Ranking {
		at := slices.IndexFunc(r.Effects, func(s explain.Surface) bool { return s.Axes[0].Column == column })
		if at >= 0 {
			fmt.Fprintf(w, "%s\t%.4g\t%.2g\t%s\n", printable(column), r.Importance[column], r.ImportanceError[column], describeEffect(r.Effects[at]))
		} else if i < mostColumns {
			fmt.Fprintf(w, "%s\t%.4g\t%.2g\t\n", printable(column), r.Importance[column], r.ImportanceError[column])
		}
	}
	if len(r.Ranking) > mostColumns {
		fmt.Fprintf(w, "--json lists all %d\n", len(r.Ranking))
	}
	if r.Residuals != nil {
		sorted := slices.Sorted(slices.Values(r.Residuals.Y))
		quantile := func(p float64) float64 { return stat.Quantile(p, stat.Empirical, sorted, nil) }
		fmt.Fprintf(w, "\nresiduals\ta mean of %.3g; half are from %.3g to %.3g, and 90%% from %.3g to %.3g\n",
			stat.Mean(sorted, nil), quantile(0.25), quantile(0.75), quantile(0.05), quantile(0.95))
	}
	if c := r.Calibration; c != nil {
		fmt.Fprintf(w, "\nprobability of %s\tcame true\n", oneLine(c.Name))
		for i := range c.X {
			fmt.Fprintf(w, "%.3f\t%.3f\n", c.X[i], c.Y[i])
		}
	}
}

// byMovement returns the positions of a surface's responses, those that move furthest first.
func byMovement(s explain.Surface) []int {
	moves, order := make([]float64, len(s.Responses)), make([]int, len(s.Responses))
	for c, response := range s.Responses {
		if len(response.Y) > 0 {
			moves[c] = floats.Min(response.Y) - floats.Max(response.Y)
		}
	}
	floats.ArgsortStable(moves, order)
	return order
}

// describeEffect gives the lowest and the highest value of the response that moves furthest.
func describeEffect(s explain.Surface) string {
	response, axis := s.Responses[byMovement(s)[0]], s.Axes[0]
	if len(response.Y) == 0 {
		return ""
	}
	at := func(i int) string {
		var place string
		switch {
		case axis.Categories != nil:
			place = printable(axis.Categories[i])
		case axis.IsTime:
			place = calendar.Format(axis.Values[i], calendar.IsClock(axis.Values[0], slices.Max(axis.Values)))
		default:
			place = strconv.FormatFloat(axis.Values[i], 'g', 6, 64)
		}
		return fmt.Sprintf("%.4g at %s", response.Y[i], place)
	}
	low, high := floats.MinIdx(response.Y), floats.MaxIdx(response.Y)
	return fmt.Sprintf("%s from %s to %s", oneLine(response.Name), at(min(low, high)), at(max(low, high)))
}

// oneLine is [printable] for a phrase, whose spaces need no quotes.
func oneLine(text string) string {
	if word := strings.ReplaceAll(text, " ", ""); printable(word) != word {
		return printable(text)
	}
	return text
}
