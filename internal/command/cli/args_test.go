package cli

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestFormulaMayStartWithMinus(t *testing.T) {
	for line, want := range map[string]string{
		"try -r":                           `["-r"] 0 ""`,
		"try --dim -3 -r^2 -o out":         `["-r^2"] -3 "out"`,
		"try -o out -omega*r -":            `["-omega*r" "-"] 0 "out"`,
		"--json try -o=out -h*t data":      `["-h*t" "data"] 0 "out"`,
		"try --json -t -oout --dim=2 -- a": `["-t" "a"] 2 "out"`,
		"try -- -o":                        `["-o"] 0 ""`,
		"try t --dim":                      "flag needs an argument",
		"try t -z":                         "unknown shorthand",
		"try":                              "KERNEL is missing",
		"try 1 + t":                        `"t" is one argument too many`,
	} {
		var got, out string
		var dim int
		cmd := &cobra.Command{Use: "try KERNEL [DATA] [-o FILE]", Args: arguments, Run: func(_ *cobra.Command, args []string) {
			got = fmt.Sprintf("%q %d %q", args, dim, out)
		}}
		cmd.Flags().IntVar(&dim, "dim", 0, "")
		cmd.Flags().StringVarP(&out, "output", "o", "", "")
		root := (&app{stdout: io.Discard, stderr: io.Discard}).rootCommand()
		root.AddCommand(cmd)
		root.SetArgs(shieldFormula(root, strings.Fields(line)))
		if err := root.Execute(); err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", line, got, want)
		}
	}
}

func TestByteSize(t *testing.T) {
	for text, want := range map[string]byteSize{
		"512MB": 512e6, "4gb": 4e9, "1.5 G": 15e8, "2GiB": 2 << 30,
		"512": 0, "-1GB": 0, "0MB": 0, "GB": 0, "1XB": 0, "99999999999TB": 0,
	} {
		var got byteSize
		if err := got.Set(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q: got %d, %v, want %d", text, got, err, want)
		}
	}
}
