package cli

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"
)

const progressSteps = 1000

// A progressBar shows on stderr how far a task is. Off a terminal it does nothing.
type progressBar struct {
	screen *mpb.Progress
	bar    *mpb.Bar
	above  io.Writer // takes whole lines for stderr while the bar is shown
}

// progress starts a bar, which the caller closes before printing anything.
func (a *app) progress(task string) progressBar {
	if !isTerminal(a.stderr) {
		return progressBar{above: a.stderr}
	}
	screen := mpb.New(mpb.WithOutput(a.stderr), mpb.WithWidth(40), mpb.WithRefreshRate(100*time.Millisecond))
	return progressBar{screen, screen.AddBar(progressSteps, mpb.BarRemoveOnComplete(),
		mpb.PrependDecorators(decor.Name(task)),
		mpb.AppendDecorators(decor.Percentage(decor.WCSyncSpaceR), decor.Elapsed(decor.ET_STYLE_GO))), screen}
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// set moves the bar to a fraction between 0 and 1. It is safe for concurrent use.
func (p progressBar) set(fraction float64) {
	if p.bar != nil {
		p.bar.SetCurrent(int64(min(max(fraction, 0)*progressSteps, progressSteps-1)))
	}
}

// note prints a sentence above the bar.
func (p progressBar) note(text string) { fmt.Fprintf(p.above, "note: %s\n", text) }

// close takes the bar off the screen.
func (p progressBar) close() {
	if p.bar != nil {
		p.bar.Abort(true)
		p.screen.Wait()
	}
}
