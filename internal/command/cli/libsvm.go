package cli

import (
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mercer-kernels/mercer/internal/command/compat"
	"github.com/mercer-kernels/mercer/internal/storage/atomicfile"
)

// withProgramName returns the process's arguments, after the name that it was called by if that is one of LIBSVM's.
func withProgramName(argv []string) []string {
	name := strings.TrimSuffix(filepath.Base(argv[0]), ".exe")
	if slices.ContainsFunc(compat.Programs(), func(p compat.Program) bool { return p.Name == name }) {
		return append([]string{name}, argv[1:]...)
	}
	return argv[1:]
}

func (a *app) libsvmCommands() (commands []*cobra.Command) {
	env := compat.Env{Stdout: a.stdout, Stderr: a.stderr, Create: func(path string, inputs ...string) (compat.WriteFunc, error) {
		out, err := a.output(path, inputs...)
		return out.write, err
	}}
	for _, p := range compat.Programs() {
		cmd := &cobra.Command{
			Use: p.Name, Short: p.Summary, DisableFlagParsing: true,
			RunE: func(cmd *cobra.Command, args []string) error {
				if slices.Equal(args, []string{"--help"}) {
					return cmd.Help()
				}
				err := p.Run(cmd.Context(), env, args)
				if err == nil || atomicfile.IsClosedPipe(err) {
					return err
				}
				return &exitError{code: 1}
			},
		}
		cmd.SetHelpFunc(func(*cobra.Command, []string) { _, _ = io.WriteString(a.stdout, p.Usage) })
		commands = append(commands, cmd)
	}
	return commands
}
