package plot

import (
	"math"
	"strconv"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/mercer-kernels/mercer/internal/numeric/number"
)

// A Scale says how an axis writes its numbers.
type Scale int

// The scales.
const (
	Linear Scale = iota
	Whole        // linear, with ticks only at whole numbers
	// Log10 is an axis whose values are given as their logarithms, so that they may lie outside float64's range.
	Log10
	Days // since 1970, written as dates or times of day
)

// An Axis describes one direction of a panel.
type Axis struct {
	Label string
	Scale Scale
	// Min and Max are its ends. A chart whose axis has them equal takes them from its series.
	Min, Max float64
	// Names labels the places 0, 1, 2 and so on, or the cells of a heat map, in place of numbers.
	Names []string
}

type tick struct {
	at    float64 // from 0 at one end to 1 at the other
	label string
}

// fraction places a value on the axis. Halving first keeps the widest range finite.
func (a Axis) fraction(v float64) float64 { return (v/2 - a.Min/2) / (a.Max/2 - a.Min/2) }

// covering returns the axis with ends that hold [lo, hi] and a margin, unless it has its own.
func (a Axis) covering(lo, hi, margin float64) Axis {
	if a.Min != a.Max {
		return a
	}
	if a.Names != nil {
		a.Min, a.Max = -0.5, float64(len(a.Names))-0.5
		return a
	}
	if lo > hi {
		lo, hi = 0, 1
	}
	if a.Scale == Log10 && hi-lo < 2 {
		lo, hi = math.Floor(lo), math.Ceil(hi)
	}
	if size := max(math.Abs(lo), math.Abs(hi)); hi-lo <= 1e-12*size+1e-300 {
		lo, hi = lo-max(1, size/100), hi+max(1, size/100)
	}
	a.Min, a.Max = lo-(margin*hi-margin*lo), hi+(margin*hi-margin*lo)
	return a
}

// ticks returns about the given number of ticks, at round values.
func (a Axis) ticks(count int) (ticks []tick) {
	if a.Names != nil {
		for i := 0; i < len(a.Names); i += 1 + (len(a.Names)-1)/(3*count) {
			ticks = append(ticks, tick{(float64(i) + 0.5) / float64(len(a.Names)), a.Names[i]})
		}
		return ticks
	}
	if a.Scale == Days {
		return a.dayTicks(count)
	}
	rough := math.Abs(a.Max/float64(count) - a.Min/float64(count))
	if a.Scale != Linear {
		rough = max(rough, 1)
	}
	step := math.Pow(10, math.Floor(math.Log10(rough)))
	for _, multiple := range []float64{1, 2, 5, 10} {
		if 1.3*multiple*step >= rough {
			step *= multiple
			break
		}
	}
	first := math.Ceil(min(a.Min, a.Max)/step - 1e-9)
	for i := range 2 * count {
		if v := (first+float64(i))*step + 0; v <= max(a.Min, a.Max)+1e-9*step {
			ticks = append(ticks, tick{a.fraction(v), a.format(v)})
		}
	}
	return ticks
}

func (a Axis) format(v float64) string {
	switch {
	case a.Scale != Log10:
		return strconv.FormatFloat(v, 'g', 13, 64)
	case v >= -2 && v <= 3:
		return strconv.FormatFloat(math.Pow(10, v), 'g', 4, 64)
	default:
		return "1e" + strconv.FormatFloat(v, 'f', -1, 64)
	}
}

// A frame is the part of a panel inside its axes.
type frame struct {
	draw.Canvas
	x, y Axis
}

func (f frame) point(x, y float64) vg.Point {
	return vg.Point{X: f.X(f.x.fraction(x)), Y: f.Y(f.y.fraction(y))}
}

// newFrame draws a title, two axes and their grid, and leaves a margin on the right.
func newFrame(c draw.Canvas, title string, x, y Axis, right vg.Length) frame {
	across, up := style(tickSize, draw.XCenter, draw.YTop), style(tickSize, draw.XRight, draw.YCenter)
	xTicks, yTicks := x.ticks(8), y.ticks(7)
	if len(x.Names) > 16 {
		xTicks = x.ticks(4)
	}
	var widest vg.Length
	for i, t := range yTicks {
		yTicks[i].label = fit(up, t.label, 110)
		widest = max(widest, up.Width(yTicks[i].label))
	}
	f := frame{draw.Crop(c, 4*pad+labelSize+widest, -right, 4*pad+labelSize+tickSize, -3*pad-titleSize), x, y}
	grid := draw.LineStyle{Color: faint, Width: 0.5}
	for _, t := range xTicks {
		c.StrokeLine2(grid, f.X(t.at), f.Min.Y-pad/2, f.X(t.at), f.Max.Y)
		c.FillText(across, vg.Point{X: f.X(t.at), Y: f.Min.Y - pad}, fit(across, t.label, f.Size().X/vg.Length(len(xTicks))))
	}
	for _, t := range yTicks {
		c.StrokeLine2(grid, f.Min.X-pad/2, f.Y(t.at), f.Max.X, f.Y(t.at))
		c.FillText(up, vg.Point{X: f.Min.X - pad, Y: f.Y(t.at) + lift}, t.label)
	}
	outline(c, rule, 0.6, f.Rectangle)
	heading, below := style(titleSize, draw.XLeft, draw.YBottom), style(labelSize, draw.XCenter, draw.YBottom)
	c.FillText(heading, vg.Point{X: f.Min.X, Y: f.Max.Y + pad}, fit(heading, title, c.Max.X-f.Min.X))
	c.FillText(below, vg.Point{X: f.X(0.5), Y: c.Min.Y + pad}, fit(below, x.Label, f.Size().X))
	f.sideways(c.Min.X+pad, y.Label)
	return f
}

// sideways writes a label upwards, beside the frame, with the tops of its letters at x.
func (f frame) sideways(x vg.Length, label string) {
	s := style(labelSize, draw.XCenter, draw.YTop)
	s.Rotation = math.Pi / 2
	f.FillText(s, vg.Point{X: x, Y: f.Y(0.5)}, fit(s, label, f.Size().Y))
}

// widen returns the least range that holds [lo, hi] and the finite values.
func widen(lo, hi float64, values []float64) (float64, float64) {
	for _, v := range values {
		if number.IsFinite(v) {
			lo, hi = min(lo, v), max(hi, v)
		}
	}
	return lo, hi
}
