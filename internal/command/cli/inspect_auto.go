package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/mercer-kernels/mercer/metrics"
	"github.com/mercer-kernels/mercer/model"
)

// learnedTerm matches one term of a learned kernel, up to the third entry in its brackets and then the rest.
var learnedTerm = regexp.MustCompile(`\[((?:(?:"(?:[^"\\]|\\.)*"|[^,\]"])*, ){3})(?:"(?:[^"\\]|\\.)*"|[^\]"])*\]`)

// briefly puts each term of a learned kernel on a line, with only the columns that count most in it.
func briefly(formula string) string {
	formula = strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return unicode.ReplacementChar
		}
		return r
	}, learnedTerm.ReplaceAllString(formula, "[$1…]"))
	return strings.NewReplacer("] + ", "]\n\t+ ", "]) + ", "])\n\t+ ").Replace(formula)
}

// writeRelevance tells what was found along with a learned kernel.
func writeRelevance(w io.Writer, s model.Summary) {
	const most, least = 10, 0.005
	if s.Relevance != nil {
		names := slices.SortedFunc(maps.Keys(s.Relevance), func(a, b string) int {
			return cmp.Or(cmp.Compare(s.Relevance[b], s.Relevance[a]), cmp.Compare(a, b))
		})
		var shown []string
		for i, name := range names {
			if i == most || s.Relevance[name] < least {
				shown = append(shown, "less for "+count(len(names)-i, "column"))
				break
			}
			shown = append(shown, fmt.Sprintf("%s %.0f%%", printable(name), 100*s.Relevance[name]))
		}
		if len(names) == 0 || s.Relevance[names[0]] < 1e-6 {
			shown = []string{"none"}
		}
		fmt.Fprintf(w, "relevance\t%s\n", strings.Join(shown, ", "))
	}
	if h := s.HeldOut; h != nil {
		format := "held out\t%s %.4f on %s; a constant guess has %.4f"
		if metrics.Metric(h.Metric).IsError() {
			format = "held out\t%s %.5g on %s; a constant guess has %.5g"
		}
		fmt.Fprintf(w, format, h.Metric, h.Score, count(h.Rows, "row"), h.Constant)
		if !h.Better {
			fmt.Fprint(w, ", so the model is no better")
		}
		fmt.Fprintln(w)
	}
}
