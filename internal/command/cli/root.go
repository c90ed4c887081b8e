// Package cli is the mercer command. Each subcommand has a file of its own, in which it reads its
// flags, calls the library and prints the result.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/mercer-kernels/mercer/internal/storage/atomicfile"
)

// Exit codes. The last two are those that a shell reports for SIGINT and SIGPIPE.
const (
	exitFailure     = 2
	exitInterrupted = 130
	exitClosedPipe  = 141
)

// patience is how long an interrupted command has to clean up before the process ends without it.
const patience = 700 * time.Millisecond

// An app is one run of the program: its streams, and the flags that commands share.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	running        context.Context // of the command, whose end discards the files that are being written
	// takeReport, if set, is given the command's result in place of stdout.
	takeReport func(value any, text func(io.Writer)) error

	json    bool
	threads int
	memory  byteSize
	seed    uint64
}

// Main runs the program on the process's arguments and streams, and returns its exit code.
func Main() int {
	return start(func(ctx context.Context, a *app) int { return a.run(ctx, withProgramName(os.Args)) })
}

// start runs a program on the process's streams, until it ends or is interrupted.
func start(run func(context.Context, *app) int) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	code := make(chan int, 1)
	go func() { code <- run(ctx, a) }()
	select {
	case c := <-code:
		return c
	case <-ctx.Done():
	}
	select {
	case c := <-code:
		return c
	case <-time.After(patience):
		return a.conclude(ctx, ctx.Err())
	}
}

func (a *app) run(ctx context.Context, args []string) int {
	root := a.rootCommand()
	root.SetArgs(shieldFormula(root, args))
	return a.conclude(ctx, root.ExecuteContext(ctx))
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "mercer",
		Short: "Learn a kernel from a table, or check one and train with it",
		Long: `Mercer learns a kernel from a table. It also checks a kernel that you write, computes its
spectrum, and trains SVMs, kernel ridge, Gaussian processes and kernel PCA with it.

A kernel is a formula in t (the inner product of two rows), r (their distance) and
s (the product of their lengths), or a named one such as rbf(gamma=0.5).`,
		Example: `  mercer train examples/concrete.csv -o concrete.model
  mercer predict concrete.model examples/concrete.csv -o predictions.csv
  mercer check 'exp(-r) * (1+t)^2'
  mercer train examples/letter.csv --kernel '(1 + t/16)^4' -o letter.model`,
		PersistentPreRun: a.setResources,
		SilenceErrors:    true,
		SilenceUsage:     true,
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetFlagErrorFunc(usageError)
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print the result as one JSON object")
	root.AddCommand(
		a.trainCommand(),
		a.tuneCommand(),
		a.predictCommand(),
		a.explainCommand(),
		a.inspectCommand(),
		a.checkCommand(),
		a.spectrumCommand(),
		a.featuresCommand(),
		a.gramCommand(),
		a.exportCommand(),
		a.versionCommand(),
		a.workerCommand(),
	)
	root.AddCommand(a.libsvmCommands()...)
	return root
}

// An exitError ends the program with a code of the command's choice. Its cause may be nil.
type exitError struct {
	code  int
	cause error
}

func (e *exitError) Error() string {
	if e.cause == nil {
		return fmt.Sprintf("exit status %d", e.code)
	}
	return e.cause.Error()
}

// conclude prints the one message that an error is owed, and returns the exit code.
func (a *app) conclude(ctx context.Context, err error) int {
	code := exitFailure
	switch exit, chosen := errors.AsType[*exitError](err); {
	case err == nil:
		return 0
	case ctx.Err() != nil:
		code, err = exitInterrupted, errors.New("interrupted")
	case atomicfile.IsClosedPipe(err):
		return exitClosedPipe
	case chosen:
		code, err = exit.code, exit.cause
	}
	if err != nil {
		a.notef("mercer: %s", advised(err))
	}
	return code
}
