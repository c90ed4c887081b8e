package cli

import (
	"io"

	"github.com/mercer-kernels/mercer/internal/command/plot"
)

// A picture is the file that --plot names. With no such flag, it is not wanted.
type picture struct {
	out    output
	format plot.Format
}

// picture checks the value of --plot, which may be empty, before any work is done.
func (a *app) picture(path string, inputs ...string) (p picture, err error) {
	if path == "" {
		return p, nil
	}
	if p.format, err = plot.FormatOf(path); err != nil {
		return p, err
	}
	p.out, err = a.output(path, inputs...)
	return p, err
}

func (p picture) wanted() bool { return p.format != "" }

// draw puts the panels side by side in the file.
func (p picture) draw(panels ...plot.Panel) error {
	return p.out.write(func(w io.Writer) error { return plot.Write(w, p.format, panels...) })
}
