package cli

import (
	"bufio"
	"context"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/mercer-kernels/mercer"
	"github.com/mercer-kernels/mercer/data"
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
the predictions are scored against it. With - as DATA, each line is answered as it arrives.`,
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
	flags.StringSliceVar(&f.data.read.IDs, "id", nil, "`columns` to copy to the output")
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
	if err != nil {
		return err
	}
	ctx, done := a.progressBeside(ctx, "predicting", out)
	var scores *mercer.Scores
	inJSON := a.json && out.isStdout()
	err = out.write(func(w io.Writer) error {
		rows := &jsonRows{w: w}
		table := &predictionTable{w: rows, flush: w.(*bufio.Writer).Flush, columns: sheet.Columns(m, f.opts)}
		if !inJSON {
			table.w = sheet.NewCSV(w)
		}
		if scores, err = mercer.Predict(ctx, m, a.source(path, &f.data), f.opts, table.write); err != nil || !inJSON {
			return err
		}
		return rows.close(scores)
	})
	done()
	if err != nil || inJSON || out.isStdout() && scores.Scored == 0 && scores.Dropped == 0 {
		return err
	}
	return a.beside(out).report(scores, func(w io.Writer) { writeScores(w, scores) })
}

// A predictionTable writes a header, and then a row for each row of the input.
type predictionTable struct {
	w       rowWriter
	columns []sheet.Column
	begun   bool
	flush   func() error // after each batch, for a program that waits for its answers
}

func (p *predictionTable) writeHeader(set *data.Set) error {
	w := p.w
	for _, id := range set.IDs {
		w.Text(id.Name)
	}
	for _, c := range p.columns {
		w.Text(c.Name)
	}
	return w.EndRow()
}

// write leaves the cells of a dropped row empty, so that the output stays aligned with the input.
func (p *predictionTable) write(set *data.Set, results *model.Predictions) error {
	if !p.begun {
		p.begun = true
		if err := p.writeHeader(set); err != nil {
			return err
		}
	}
	w := p.w
	for i, row := range set.FileRows() {
		for _, id := range set.IDs {
			w.Text(id.Cells[i])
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
	return p.flush()
}
