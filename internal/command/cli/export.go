package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/model/onnx"
)

// exportFlags holds the flags of export.
type exportFlags struct {
	output, ranges string
	numberLabels   bool
}

func (a *app) exportCommand() *cobra.Command {
	var f exportFlags
	cmd := &cobra.Command{
		Use:   "export MODEL -o FILE",
		Short: "Write a model for ONNX or in LIBSVM's format",
		Long: `Write a model in another format, or say why that cannot express it.

A FILE that ends in .onnx gets an ONNX graph, with an input for each column of a table and with
the scaling and the categories inside. Any other gets LIBSVM's format.

For LIBSVM, a model that scales its columns also gets a range file, with which svm-scale -r
prepares the rows. The features of a table are numbered from 1, in the order that inspect lists them.`,
		Example: `  mercer export spam.model -o spam.onnx
  mercer export spam.model -o spam.svm --number-labels
  svm-scale -r spam.svm.range mail.txt > mail.scaled && svm-predict mail.scaled spam.svm predictions`,
		Args: arguments,
		RunE: func(cmd *cobra.Command, args []string) error { return a.export(cmd, &f, args[0]) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVarP(&f.output, "output", "o", "", "`file` to write the model to")
	flags.StringVar(&f.ranges, "range", "", "`file` to write the scaling to (default FILE.range)")
	flags.BoolVar(&f.numberLabels, "number-labels", false, "replace the labels by 1, 2, 3, …")
	return cmd
}

// An exportReport is the result of export.
type exportReport struct {
	Model   string   `json:"model"`
	Range   string   `json:"range,omitempty"`
	Support int      `json:"support"`
	Classes []string `json:"classes,omitempty"`
	Labels  []int32  `json:"labels,omitempty"` // that the classes have in the file
}

func (a *app) export(cmd *cobra.Command, f *exportFlags, path string) error {
	out, err := a.modelOutput(cmd, f.output, path)
	if err != nil {
		return err
	}
	m, err := a.loadModel(path)
	if err != nil {
		return err
	}
	report := exportReport{Model: f.output}
	if strings.EqualFold(filepath.Ext(f.output), ".onnx") {
		if f.ranges != "" || f.numberLabels {
			return errors.New("--range and --number-labels are for LIBSVM's format: an ONNX file holds the scaling and the labels")
		}
		if err := out.write(func(w io.Writer) error { return onnx.Export(cmd.Context(), w, m) }); err != nil {
			return fmt.Errorf("%s cannot be exported: %w", path, err)
		}
		if fitted.Of(m).Latent != nil {
			a.notef("note: the graph gives the labels, but not the probabilities of a Gaussian process")
		}
		report.Support = m.Summary().Support
		return a.report(report, report.write)
	}
	if fitted.Of(m).Readout == fitted.Votes && f.numberLabels {
		for class := range m.Classes() {
			report.Labels = append(report.Labels, int32(class+1))
		}
		report.Classes = m.Classes()
	}
	file, ranges, err := m.ToLIBSVM(report.Labels)
	if err != nil {
		return fmt.Errorf("%s cannot be exported: %w", path, err)
	}
	var rangeOut output
	if report.Support = file.Vectors.Len(); ranges != nil {
		if report.Range = cmp.Or(f.ranges, f.output+".range"); out.isStdout() && f.ranges == "" || filepath.Clean(report.Range) == filepath.Clean(f.output) {
			return errors.New("the model scales its columns, which takes a second file: name one with --range")
		}
		if rangeOut, err = a.output(report.Range, path); err != nil {
			return err
		}
	}
	if err = out.write(file.Write); err == nil && ranges != nil {
		err = rangeOut.write(ranges.Write)
	}
	if err != nil {
		return err
	}
	layout := dataset.SchemaOf(m.Schema()).Layout()
	if slices.ContainsFunc(layout.Columns, func(c dataset.Column) bool { return c.Kind == dataset.Indicator }) {
		a.notef("note: each category is a 0/1 feature of its own; mercer inspect lists the features in order")
	}
	if layout.Missing != data.MissingDefault {
		a.notef("note: LIBSVM takes a missing value for 0, and not for what the model fills in")
	}
	return a.beside(out).beside(cmp.Or(rangeOut, out)).report(report, report.write)
}

func (r exportReport) write(w io.Writer) {
	fmt.Fprintf(w, "saved\t%s, with %s\n", r.Model, count(r.Support, "vector"))
	if r.Range != "" {
		fmt.Fprintf(w, "ranges\t%s, for svm-scale -r\n", r.Range)
	}
	for i, class := range r.Classes {
		fmt.Fprintf(w, "label %d\t%s\n", r.Labels[i], printable(class))
	}
}
