package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	"github.com/mercer-kernels/mercer/internal/resource"
)

// progress returns a context whose progress is a bar on stderr, with its notes above. The caller
// calls done before printing anything. Off a terminal there is no bar.
func (a *app) progress(ctx context.Context, task string) (shown context.Context, done func()) {
	const steps = 1000
	if !isTerminal(a.stderr) {
		return ctx, func() {}
	}
	screen := mpb.New(mpb.WithOutput(a.stderr), mpb.WithWidth(40), mpb.WithRefreshRate(100*time.Millisecond))
	bar := screen.AddBar(steps, mpb.BarRemoveOnComplete(),
		mpb.PrependDecorators(decor.Name(task)),
		mpb.AppendDecorators(decor.Percentage(decor.WCSyncSpaceR), decor.Elapsed(decor.ET_STYLE_GO)))
	shown = resource.With(ctx, resource.Options{
		Progress: func(share float64) { bar.SetCurrent(int64(min(share*steps, steps-1))) },
		Note:     notesOn(screen),
	})
	return shown, func() {
		bar.Abort(true)
		screen.Wait()
	}
}

// progressBeside is [app.progress] for work that writes to out as it goes, which a bar must not garble.
func (a *app) progressBeside(ctx context.Context, task string, out output) (shown context.Context, done func()) {
	if out.isStdout() && isTerminal(a.stdout) {
		return ctx, func() {}
	}
	return a.progress(ctx, task)
}

func notesOn(w io.Writer) func(string) {
	return func(text string) { fmt.Fprintf(w, "note: %s\n", text) }
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}
