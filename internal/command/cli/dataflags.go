package cli

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/file"
)

// dataFlags holds the flags that say how to read a data file and how to scale it.
type dataFlags struct {
	read  file.Options
	scale data.Scale
}

// register gives cmd all data flags.
func (f *dataFlags) register(cmd *cobra.Command) {
	f.registerFile(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.read.Weights, "weights", "", "`column` of row weights; weight k counts as k copies")
	flags.StringVar(&f.read.WeightsFile, "weights-file", "", "`file` with a weight for each row")
	flags.StringSliceVar(&f.read.Categorical, "categorical", nil, "`columns` that hold categories, even if they look like numbers")
	flags.StringSliceVar(&f.read.Keep, "keep", nil, "`columns` that are features, even if they look like ids")
	flags.StringSliceVar(&f.read.LatLon, "latlon", nil, "two columns of degrees, as `LAT,LON`, to place on the unit sphere")
	var scales []option[data.Scale]
	for s := data.ScaleNone; s <= data.ScaleRotate; s++ {
		scales = append(scales, option[data.Scale]{s.String(), s})
	}
	choiceFlag(cmd, &f.scale, "scale", "scaling of the columns", scales...)
}

// registerFile gives cmd the flags that also apply to a file which is read for a trained model.
func (f *dataFlags) registerFile(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.read.Target, "target", "", "`column` to predict, by name or number, or none")
	flags.StringVar(&f.read.TargetFile, "target-file", "", "`file` with a target for each row")
	flags.StringSliceVar(&f.read.Ignore, "ignore", nil, "`columns` to leave out")
	choiceFlag(cmd, &f.read.Missing, "missing", "what to do with a missing cell",
		[]option[data.Missing]{{"error", data.MissingError}, {"drop", data.MissingDrop}, {"mean", data.MissingMean}, {"fill", data.MissingFill}}...)
	choiceFlag(cmd, &f.read.Dates, "dates", "order of day, month and year in dates such as 01/02/03",
		[]option[data.DateOrder]{{"dmy", data.DayFirst}, {"mdy", data.MonthFirst}, {"ymd", data.YearFirst}}...)
	choiceFlag(cmd, &f.read.Format, "format", "kind of text file, if it is mistaken",
		[]option[file.Format]{{"csv", file.CSV}, {"libsvm", file.LIBSVM}}...)
	flags.StringVar(&f.read.Encoding, "encoding", "", "`name` of the text's encoding if it is not UTF-8, such as windows-1252")
	choiceFlag(cmd, &f.read.Header, "header", "whether the table starts with names",
		[]option[data.Header]{{"yes", data.HeaderPresent}, {"no", data.HeaderAbsent}}...)
	choiceFlag(cmd, &f.read.Delimiter, "delimiter", "what separates the fields",
		[]option[byte]{{"comma", ','}, {"semicolon", ';'}, {"tab", '\t'}, {"pipe", '|'}, {"space", ' '}}...)
	choiceFlag(cmd, &f.read.Decimal, "decimal", "decimal mark", []option[byte]{{"point", '.'}, {"comma", ','}}...)
}

// optionAdvice says how the flag for each of the reader's options helps.
var optionAdvice = map[string]string{
	"Categorical": "--categorical takes a column's cells for categories, as they are written",
	"Dates":       "give --dates dmy if the day comes first, mdy if the month does, or ymd",
	"Decimal":     "give --decimal point or --decimal comma",
	"Delimiter":   "check --delimiter",
	"Encoding":    "name its encoding, as in --encoding windows-1252",
	"Header":      "give --header yes or --header no",
	"Groups":      "check --groups",
	"IDs":         "check --id",
	"Ignore":      "check --ignore",
	"Keep":        "--keep makes it a feature all the same",
	"LatLon":      "check --latlon LAT,LON",
	"Missing":     "see --missing drop, mean or fill",
	"Target":      "check --target",
	"TargetFile":  "use --target-file or --weights-file, or convert it to CSV",
	"Weights":     "check --weights",
}

// dataAdvice names the flags that bear on a file's faults, with one --ignore for all of its bad columns.
func dataAdvice(err error) string {
	var advice, ignored []string
	for _, e := range inputErrors(err) {
		for _, option := range e.Options {
			if option == "Ignore" && e.Columns != nil {
				ignored = append(ignored, e.Columns...)
			} else if text := optionAdvice[option]; text != "" && !slices.Contains(advice, text) {
				advice = append(advice, text)
			}
		}
	}
	if ignored != nil && len(ignored) <= 60 {
		advice = append(advice, "to do without, add --ignore "+strconv.Quote(strings.Join(ignored, ",")))
	} else if ignored != nil {
		advice = append(advice, "--ignore leaves columns out")
	}
	return strings.Join(advice, "; ")
}

func inputErrors(err error) (all []*data.InputError) {
	switch err := err.(type) { //nolint:errorlint // This walks the tree, to find every one.
	case *data.InputError:
		return []*data.InputError{err}
	case interface{ Unwrap() error }:
		return inputErrors(err.Unwrap())
	case interface{ Unwrap() []error }:
		for _, part := range err.Unwrap() {
			all = append(all, inputErrors(part)...)
		}
	}
	return all
}

// options returns a copy of the options, which a command may adjust.
func (f *dataFlags) options() file.Options { return f.read }

// files lists the files that the flags name, which an output must not overwrite.
func (f *dataFlags) files() []string { return []string{f.read.TargetFile, f.read.WeightsFile} }

// readData reads a whole file, or stdin for "-".
func (a *app) readData(ctx context.Context, path string, opts file.Options) (*data.Set, error) {
	ctx, done := a.progress(ctx, "reading")
	opts.Stdin = a.stdin
	set, err := file.Read(ctx, path, opts)
	done()
	if err != nil {
		return nil, err
	}
	if n := len(set.Dropped); n > 0 {
		a.notef("note: %d of %d rows have a missing cell and are left out", n, n+set.Rows.Len())
	}
	return set, nil
}
