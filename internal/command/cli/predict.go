package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/csv"
	"github.com/mercer-kernels/mercer/data/file"
	"github.com/mercer-kernels/mercer/internal/command/sheet"
	"github.com/mercer-kernels/mercer/model"
)

// predictFlags holds the flags of predict.
type predictFlags struct {
	data   dataFlags
	output string
	opts   model.Options
}

func (a *app) predictCommand() *cobra.Command {
	var f predictFlags
	cmd := &cobra.Command{
		Use:   "predict MODEL DATA [-o FILE]",
		Short: "Apply a model to a file of data",
		Long: `Apply a model to a file of any size, and write CSV with one row for each of its rows.

Columns are matched by name, and scaled as in training. If the file has the target too,
the predictions are scored against it.`,
		Example: `  mercer predict letter.model new.csv -o predictions.csv
  mercer predict spam.model mail.csv --id message --decision
  mercer predict letter.model test.csv -o predictions.csv --json`,
		Args: arguments,
		RunE: func(cmd *cobra.Command, args []string) error { return a.predict(cmd.Context(), &f, args[0], args[1]) },
	}
	cmd.Flags().StringVarP(&f.output, "output", "o", "", "`file` to write the predictions to (default stdout)")
	f.register(a, cmd)
	return cmd
}

// register gives cmd all but -o.
func (f *predictFlags) register(a *app, cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.BoolVar(&f.opts.Decision, "decision", false, "add the decision values, positive for the later of two labels")
	flags.BoolVar(&f.opts.Probability, "probability", false, "add each class's probability, and predict the likeliest")
	flags.BoolVar(&f.opts.Std, "std", false, "add a Gaussian process's standard deviation, without noise")
	flags.Var((*positive)(&f.opts.Interval), "interval", "add bounds that hold a new observation with this probability, such as 0.95")
	flags.StringVar(&f.data.read.ID, "id", "", "`column` to copy to the output")
	f.data.registerFile(cmd)
	a.resourceFlags(cmd)
}

// A rowWriter writes a table a cell at a time.
type rowWriter interface {
	Text(string)
	Number(float64)
	EndRow() error
}

func (a *app) predict(ctx context.Context, f *predictFlags, modelPath, path string) error {
	if modelPath == "-" && path == "-" {
		return errors.New("the model and the data cannot both come from stdin: name a file for one")
	}
	out, err := a.output(f.output, append(f.data.files(), modelPath, path)...)
	if err != nil {
		return err
	}
	m, err := a.loadModel(modelPath)
	if err == nil {
		err = m.CheckSpread(f.opts)
	}
	if err != nil {
		return err
	}
	ctx, done := a.progressBeside(ctx, "predicting", out)
	opts, columns := f.data.options(), sheet.Columns(m, f.opts)
	opts.Stdin, opts.Schema, opts.BatchRows = a.stdin, m.Schema(), sheet.BatchRows(m, len(columns))
	p := &prediction{model: m, opts: f.opts, columns: columns, score: newScore(m)}
	inJSON := a.json && out.isStdout()
	err = out.write(func(w io.Writer) error {
		if !inJSON {
			return p.run(ctx, csv.NewWriter(w), path, opts)
		}
		rows := &jsonRows{w: w}
		if err := p.run(ctx, rows, path, opts); err != nil {
			return err
		}
		return rows.close(p.score.report())
	})
	if done(); err != nil || inJSON {
		return err
	}
	report := p.score.report()
	if out.isStdout() && report.Scored == 0 && report.Dropped == 0 {
		return nil
	}
	return a.beside(out).report(report, report.write)
}

// A prediction is one pass of a model over a file.
type prediction struct {
	model   *model.Model
	opts    model.Options
	columns []sheet.Column
	score   *score
}

func (p *prediction) run(ctx context.Context, w rowWriter, path string, opts file.Options) error {
	first := true
	for set, err := range file.Batches(ctx, path, opts) {
		if err != nil {
			return err
		}
		results, err := p.model.Predict(ctx, set.Rows, p.opts)
		if err != nil && !first && len(set.Lines) > 0 {
			return fmt.Errorf("%s, counting from line %d: %w", path, set.Lines[0], err)
		} else if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		if first {
			if err := p.writeHeader(w, set, opts.ID != ""); err != nil {
				return err
			}
			first = false
		}
		if err := p.writeRows(w, set, results); err != nil {
			return err
		}
		p.score.add(set, results)
	}
	return nil
}

func (p *prediction) writeHeader(w rowWriter, set *data.Set, withID bool) error {
	if withID {
		w.Text(set.IDName)
	}
	for _, c := range p.columns {
		w.Text(c.Name)
	}
	return w.EndRow()
}

// writeRows leaves the cells of a dropped row empty, so that the output stays aligned with the input.
func (p *prediction) writeRows(w rowWriter, set *data.Set, results *model.Predictions) error {
	for i, row := range set.FileRows() {
		if set.IDs != nil {
			w.Text(set.IDs[i])
		}
		for _, c := range p.columns {
			switch {
			case row < 0:
				w.Text("")
			case c.Text != nil:
				w.Text(c.Text(results, row))
			default:
				w.Number(c.Number(results, row))
			}
		}
		if err := w.EndRow(); err != nil {
			return err
		}
	}
	return nil
}
