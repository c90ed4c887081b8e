package plot

import (
	"image"
	"image/color"
	"math"
	"strconv"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/mercer-kernels/mercer/internal/numeric/number"
)

// A HeatMap shows a grid of values as colours, with a key. A small grid also has its values written in.
type HeatMap struct {
	Title string
	// X and Y have either a name for each cell, or the coordinates of the grid's outer edges.
	X, Y Axis
	// Values holds rows of equal length, the bottom one first. A value that is not finite is grey.
	Values [][]float64
	// Key describes the values. If its ends are equal they are taken from the values; those beyond them are clipped.
	// If it has names, each value is the position of one.
	Key Axis
	// Diverging puts white at 0, between blue and red. Otherwise the colours run from dark to bright.
	Diverging bool
	// Marked lists cells to outline, with X the column and Y the row.
	Marked []image.Point
	// Points are drawn on top, in the coordinates of the axes.
	Points Series
	// Wide makes the grid about twice as wide as it is high, as a map of the world is.
	Wide bool
}

var (
	darkToBright = []color.RGBA{{45, 16, 85, 255}, {52, 84, 140, 255}, {34, 144, 140, 255}, {104, 198, 98, 255}, {250, 232, 64, 255}}
	blueToRed    = []color.RGBA{{16, 56, 120, 255}, {96, 160, 204, 255}, {248, 248, 246, 255}, {228, 130, 96, 255}, {128, 12, 36, 255}}
)

func (h *HeatMap) width() vg.Length {
	if h.Wide {
		return 660
	}
	return 500
}

func (h *HeatMap) shade(key Axis, v float64) color.RGBA {
	if !number.IsFinite(v) {
		return color.RGBA{0xcc, 0xcc, 0xcc, 0xff}
	}
	if key.Names != nil {
		at := max(0, int(math.Round(v)))
		c, paler := colors[at%len(colors)], 1-math.Pow(0.55, float64(at/len(colors)%4))
		mix := func(v uint8) uint8 { return v + uint8(paler*float64(255-v)) }
		return color.RGBA{mix(c.R), mix(c.G), mix(c.B), 0xff}
	}
	stops, at := darkToBright, key.fraction(v)
	if h.Diverging {
		stops, at = blueToRed, 0.5+v/max(math.Abs(key.Min), math.Abs(key.Max))/2
	}
	at = min(max(at, 0), 1) * float64(len(stops)-1)
	i := min(int(at), len(stops)-2)
	mix := func(a, b uint8) uint8 { return uint8(float64(a) + (at-float64(i))*(float64(b)-float64(a)) + 0.5) }
	return color.RGBA{mix(stops[i].R, stops[i+1].R), mix(stops[i].G, stops[i+1].G), mix(stops[i].B, stops[i+1].B), 0xff}
}

func (h *HeatMap) draw(c draw.Canvas) {
	const keyMargin = 84
	f := newFrame(c, h.Title, h.X.covering(0, 1, 0), h.Y.covering(0, 1, 0), keyMargin)
	if len(h.Values) == 0 || len(h.Values[0]) == 0 {
		return
	}
	lo, hi := math.Inf(1), math.Inf(-1)
	for _, row := range h.Values {
		lo, hi = widen(lo, hi, row)
	}
	key := h.Key.covering(lo, hi, 0)
	if len(h.Values) <= 24 && len(h.Values[0]) <= 24 {
		h.drawCells(f, key)
	} else {
		h.drawImage(f, key)
	}
	outline(c, rule, 0.6, f.Rectangle)
	const mostPoints = 2000
	around := draw.Crop(f.Canvas, -1, 1, -1, 1)
	for i, p := range h.Points.points {
		if at := f.point(p[0], p[1]); i%(1+len(h.Points.X)/mostPoints) == 0 && around.Contains(at) {
			f.DrawGlyph(draw.GlyphStyle{Color: color.White, Radius: 1.7, Shape: draw.CircleGlyph{}}, at)
			f.DrawGlyph(draw.GlyphStyle{Color: ink, Radius: 1.1, Shape: draw.CircleGlyph{}}, at)
		}
	}
	for _, p := range h.Marked {
		outline(c, color.White, 3.5, h.cell(f, p.X, p.Y))
		outline(c, colors[1], 2, h.cell(f, p.X, p.Y))
	}
	h.drawKey(f, key)
}

func (h *HeatMap) cell(f frame, column, row int) vg.Rectangle {
	corner := func(column, row int) vg.Point {
		return vg.Point{X: f.X(float64(column) / float64(len(h.Values[0]))), Y: f.Y(float64(row) / float64(len(h.Values)))}
	}
	return vg.Rectangle{Min: corner(column, row), Max: corner(column+1, row+1)}
}

func (h *HeatMap) drawCells(f frame, key Axis) {
	for row, values := range h.Values {
		for column, v := range values {
			cell, shade, s := h.cell(f, column, row), h.shade(key, v), style(tickSize-1, draw.XCenter, draw.YCenter)
			fill(f.Canvas, shade, cell)
			if color.GrayModel.Convert(shade).(color.Gray).Y < 130 {
				s.Color = color.White
			}
			label := strconv.FormatFloat(v, 'g', 4, 64)
			if key.Scale == Log10 {
				label = strconv.FormatFloat(math.Pow(10, v), 'g', 3, 64)
			}
			if number.IsFinite(v) && key.Names == nil && s.Width(label) < cell.Size().X-2 {
				f.FillText(s, cell.Min.Add(cell.Size().Scale(0.5)), label)
			}
		}
	}
}

// drawImage repeats the pixels of a coarse grid, which a viewer would otherwise blur.
func (h *HeatMap) drawImage(f frame, key Axis) {
	const sharp = 500
	rows, columns := len(h.Values), len(h.Values[0])
	wide, high := max(1, sharp/columns), max(1, sharp/rows)
	picture := image.NewRGBA(image.Rect(0, 0, columns*wide, rows*high))
	for y := range rows * high {
		for x := range columns * wide {
			picture.SetRGBA(x, y, h.shade(key, h.Values[rows-1-y/high][x/wide]))
		}
	}
	f.DrawImage(f.Rectangle, picture)
}

func (h *HeatMap) drawKey(f frame, key Axis) {
	const shades = 256
	bar := vg.Rectangle{Min: vg.Point{X: f.Max.X + 2*pad, Y: f.Min.Y}, Max: vg.Point{X: f.Max.X + 4*pad, Y: f.Max.Y}}
	picture := image.NewRGBA(image.Rect(0, 0, shades/16, shades))
	for y := range shades {
		at := (float64(y) + 0.5) / shades
		for x := range shades / 16 {
			picture.SetRGBA(x, y, h.shade(key, at*key.Min+(1-at)*key.Max))
		}
	}
	f.DrawImage(bar, picture)
	outline(f.Canvas, rule, 0.6, bar)
	s, widest := style(tickSize, draw.XLeft, draw.YCenter), vg.Length(0)
	for _, t := range key.ticks(7) {
		label := fit(s, t.label, 42)
		widest = max(widest, s.Width(label))
		f.FillText(s, vg.Point{X: bar.Max.X + pad/2, Y: f.Y(t.at) + lift}, label)
	}
	f.sideways(bar.Max.X+pad+widest, key.Label)
}
