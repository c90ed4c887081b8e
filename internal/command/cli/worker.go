package cli

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mercer-kernels/mercer/internal/command/worker"
	"github.com/mercer-kernels/mercer/internal/resource"
)

func (a *app) workerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:    "worker",
		Short:  "Serve the Python package",
		Hidden: true,
		Args:   arguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// Memory that is never touched costs nothing, and keeps the collector from running during every small request.
			defer runtime.KeepAlive(make([]byte, 16<<20))
			return worker.Serve(cmd.Context(), a.stdin, a.stdout, runForWorker)
		},
	}
	a.threadsFlag(cmd)
	return cmd
}

// runForWorker is a [worker.Command].
func runForWorker(ctx context.Context, args []string, stdin io.Reader) (string, string, error) {
	var value, text, notes strings.Builder
	a := &app{stdin: stdin, stdout: io.Discard, stderr: &notes, takeReport: func(v any, write func(io.Writer)) error {
		write(&text)
		return json.NewEncoder(&value).Encode(v)
	}}
	root := a.rootCommand()
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	for note := range strings.Lines(notes.String()) {
		resource.Notef(ctx, "%s", strings.TrimSpace(strings.TrimPrefix(note, "note: ")))
	}
	if exit, ok := errors.AsType[*exitError](err); ok {
		err = exit.cause
	}
	return value.String(), text.String(), err
}
