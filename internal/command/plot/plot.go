// Package plot draws charts and heat maps as SVG or PNG.
//
// It draws on gonum/plot's canvases, but does not import that module's root package, whose init parses
// twelve fonts and would add about 2 ms to the start of every command.
package plot

import (
	"bytes"
	"fmt"
	"image/color"
	"io"
	"path/filepath"
	"strings"
	"sync"
	"unicode"

	"codeberg.org/go-fonts/liberation/liberationsansregular"
	"golang.org/x/image/font/opentype"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
	"gonum.org/v1/plot/vg/vgsvg"
)

// A Format is a kind of picture file.
type Format string

// The formats.
const (
	SVG Format = ".svg"
	PNG Format = ".png"
)

// FormatOf tells the format from the ending of a file's name.
func FormatOf(path string) (Format, error) {
	format := Format(strings.ToLower(filepath.Ext(path)))
	if format != SVG && format != PNG {
		return "", fmt.Errorf("cannot draw %s: the name must end in .svg or .png", path)
	}
	return format, nil
}

// A Panel is a [*Chart] or a [*HeatMap].
type Panel interface {
	width() vg.Length
	draw(c draw.Canvas)
}

// Sizes, in points.
const (
	height              = 330
	titleSize           = 12
	labelSize           = 10.5
	tickSize            = 9
	lift      vg.Length = 1.3 // brings the middle of small digits, and not of their line, to a point
	pad       vg.Length = 6
)

var (
	ink   = color.Gray{Y: 0x22}
	faint = color.Gray{Y: 0xe4}
	rule  = color.Gray{Y: 0x88}
)

// Write draws the panels side by side, in as many rows as they need.
func Write(w io.Writer, format Format, panels ...Panel) error {
	const widest = 1400
	var size, next vg.Point // from the top left
	corners := make([]vg.Point, len(panels))
	for i, p := range panels {
		if next.X > 0 && next.X+p.width() > widest {
			next = vg.Point{Y: next.Y + height}
		}
		corners[i] = next
		next.X += p.width()
		size = vg.Point{X: max(size.X, next.X), Y: next.Y + height}
	}
	var canvas vg.CanvasWriterTo = vgsvg.New(size.X, size.Y)
	if format == PNG {
		canvas = vgimg.PngCanvas{Canvas: vgimg.NewWith(vgimg.UseWH(size.X, size.Y), vgimg.UseDPI(144))}
	}
	c := draw.New(canvas)
	fill(c, color.White, c.Rectangle)
	for i, p := range panels {
		c.Min = vg.Point{X: corners[i].X, Y: size.Y - corners[i].Y - height}
		c.Max = c.Min.Add(vg.Point{X: p.width(), Y: height})
		p.draw(c)
	}
	var buffer bytes.Buffer
	if _, err := canvas.WriteTo(&buffer); err != nil {
		return err
	}
	file := buffer.Bytes()
	if format == SVG { // Name the fonts with the same metrics, for a reader who lacks ours.
		const family = `style="font-family:Liberation Sans`
		file = bytes.ReplaceAll(file, []byte(family), []byte(family+",Arial,Helvetica,sans-serif"))
	}
	_, err := w.Write(file)
	return err
}

var typeface = sync.OnceValue(func() text.Plain {
	face, err := opentype.Parse(liberationsansregular.TTF)
	if err != nil {
		panic(err)
	}
	return text.Plain{Fonts: font.NewCache(font.Collection{{Font: sans, Face: face}})}
})

var sans = font.Font{Typeface: "Liberation", Variant: "Sans"}

func style(size vg.Length, x text.XAlignment, y text.YAlignment) text.Style {
	return text.Style{Color: ink, Font: font.From(sans, size), XAlign: x, YAlign: y, Handler: typeface()}
}

// fit makes a user's text one line that XML allows, and cuts it to a width.
func fit(s text.Style, label string, width vg.Length) string {
	const most = 200
	runes := []rune(label)
	runes = runes[:min(len(runes), most)]
	for i, r := range runes {
		if !unicode.IsGraphic(r) {
			runes[i] = ' '
		}
	}
	for label = string(runes); s.Width(label) > width && len(runes) > 1; label = string(runes) + "…" {
		runes = runes[:len(runes)-1]
	}
	return label
}

func fill(c draw.Canvas, shade color.Color, r vg.Rectangle) {
	c.SetColor(shade)
	c.Fill(r.Path())
}

func outline(c draw.Canvas, shade color.Color, width vg.Length, r vg.Rectangle) {
	c.SetLineStyle(draw.LineStyle{Color: shade, Width: width})
	c.Stroke(r.Path())
}
