package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mercer-kernels/mercer"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/model"
)

// gpFlags gives cmd the flags of a Gaussian process.
func gpFlags(cmd *cobra.Command, o *mercer.Options) {
	flags := cmd.Flags()
	flags.Func("noise", "gp's noise `variance` (default learned)", notNegative(&o.Noise))
	flags.Func("amplitude", "gp's `factor` on the kernel (default learned)", notNegative(&o.Amplitude))
	flags.Func("mean", "gp's prior mean, a `number` (default fitted)", func(text string) error {
		v, err := strconv.ParseFloat(text, 64)
		o.Mean = &v
		if err != nil {
			return errors.New("give a number")
		}
		return nil
	})
	flags.StringSliceVar(&o.Trend, "trend", nil, "`columns` in which gp's mean is linear")
	flags.Func("start", "where gp's search for a parameter starts, as `NAME=VALUE`", func(text string) error {
		if o.Start == nil {
			o.Start = map[string]float64{}
		}
		for pair := range strings.SplitSeq(text, ",") {
			name, value, _ := strings.Cut(pair, "=")
			v, err := strconv.ParseFloat(strings.TrimSpace(value), 64)
			if err != nil {
				return errors.New("give a name and a number, as in period=7")
			}
			o.Start[strings.TrimSpace(name)] = v
		}
		return nil
	})
}

// writeLearned describes a model's trend and its kernel's lengths. Of many lengths it shows the shortest.
func writeLearned(w io.Writer, s model.Summary) {
	const few = 8
	var terms []string
	for _, name := range slices.Sorted(maps.Keys(s.Trend)) {
		terms = append(terms, fmt.Sprintf("%.6g per %s", s.Trend[name], printable(name)))
	}
	if terms != nil {
		fmt.Fprintf(w, "trend\t%s\n", strings.Join(terms, ", "))
	}
	for rest := slices.Clone(s.Lengths); len(rest) > 0; {
		count := 1
		for count < len(rest) && rest[count].Of == rest[0].Of {
			count++
		}
		if count > few {
			slices.SortStableFunc(rest[:count], func(a, b fitted.Length) int { return cmp.Compare(a.Length, b.Length) })
		}
		terms = nil
		for _, l := range rest[:min(count, few)] {
			terms = append(terms, fmt.Sprintf("%.4g along %s", l.Length, l.Along))
		}
		if count > few {
			terms = append(terms, fmt.Sprintf("and %d that are no shorter", count-few))
		}
		fmt.Fprintf(w, "%s\t%s\n", strings.TrimSpace("lengths "+rest[0].Of), strings.Join(terms, "; "))
		rest = rest[count:]
	}
}
