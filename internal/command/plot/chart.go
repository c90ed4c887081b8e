package plot

import (
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/mercer-kernels/mercer/internal/numeric/number"
)

// A Chart shows series, each on top of those before. Its legend goes in the corner where it hides least.
type Chart struct {
	Title  string
	X, Y   Axis
	Series []Series
	// Ringed and Crossed say in the legend what a ring and a cross mean, if the chart has any.
	Ringed, Crossed string
	Wide            bool
}

// A Kind is a way to draw a series.
type Kind int

// The kinds.
const (
	Line    Kind = iota
	Scatter      // points alone, the fainter the more they are
	Bars         // from 0 across to X, with a whisker from Lower to Upper
	Band         // between Lower and Upper, with no Y
)

// A Series is by default a line through points. It passes over those that are not finite,
// but marks one at −Inf, which is 0 on a logarithmic axis, by a cross on the bottom edge.
type Series struct {
	Name         string // for the legend, which leaves out a series without one
	Kind         Kind
	X, Y         []float64
	Lower, Upper []float64
	Color        int    // a number from 0; the colours repeat after seven
	Dash         int    // 0 for a solid line, then ever shorter dashes
	Dots         bool   // draws each point
	Ringed       []bool // if not nil, says which points are drawn as rings
}

// colors stay apart for readers with any common colour blindness.
var colors = []color.RGBA{
	{0x00, 0x72, 0xb2, 0xff}, {0xd5, 0x5e, 0x00, 0xff}, {0x00, 0x9e, 0x73, 0xff}, {0xcc, 0x79, 0xa7, 0xff},
	{0xe6, 0x9f, 0x00, 0xff}, {0x56, 0xb4, 0xe9, 0xff}, {0x33, 0x33, 0x33, 0xff},
}

func (s *Series) line() draw.LineStyle {
	line := draw.LineStyle{Color: colors[s.Color%len(colors)], Width: 1.3}
	if s.Dash > 0 {
		line.Dashes = []vg.Length{7 / vg.Length(s.Dash*s.Dash), 2.5}
	}
	return line
}

// points yields the position and the coordinates of each finite point.
func (s *Series) points(yield func(int, [2]float64) bool) {
	for i, x := range s.X {
		if s.Kind != Band && number.IsFinite(x) && number.IsFinite(s.Y[i]) && !yield(i, [2]float64{x, s.Y[i]}) {
			return
		}
	}
}

func (chart *Chart) width() vg.Length {
	if chart.Wide {
		return 760
	}
	return 440
}

// shade returns the series' colour with some opacity.
func (s *Series) shade(opacity float64) color.NRGBA {
	c := colors[s.Color%len(colors)]
	return color.NRGBA{c.R, c.G, c.B, uint8(255 * opacity)}
}

// extents returns the values that each axis must hold.
func (s *Series) extents() [2][]float64 {
	if s.Kind == Bars {
		return [2][]float64{slices.Concat(s.X, s.Lower, s.Upper, []float64{0}), s.Y}
	}
	return [2][]float64{s.X, slices.Concat(s.Y, s.Lower, s.Upper)}
}

// cover draws a series that is no line, and returns some of the points that it covers.
func (f frame) cover(s Series) (covered []vg.Point) {
	const mostPoints = 5000
	if s.Kind == Band {
		for i, x := range s.X {
			covered = append(covered, f.point(x, s.Lower[i]))
		}
		for i, x := range slices.Backward(s.X) {
			covered = append(covered, f.point(x, s.Upper[i]))
		}
		f.FillPolygon(s.shade(0.3), f.ClipPolygonXY(covered))
	}
	for i, p := range s.points {
		at := f.point(p[0], p[1])
		switch {
		case s.Kind == Bars:
			fill(f.Canvas, s.shade(1), vg.Rectangle{Min: f.point(0, p[1]-0.35), Max: f.point(p[0], p[1]+0.35)})
			f.StrokeLines(draw.LineStyle{Color: ink, Width: 1}, []vg.Point{f.point(s.Lower[i], p[1]), f.point(s.Upper[i], p[1])})
		case s.Dots:
			f.DrawGlyph(draw.GlyphStyle{Color: s.shade(1), Radius: 3.5, Shape: draw.CircleGlyph{}}, at)
		case i%(1+len(s.X)/mostPoints) == 0:
			opacity := max(0.3, min(0.9, 12/math.Sqrt(float64(len(s.X)))))
			f.DrawGlyph(draw.GlyphStyle{Color: s.shade(opacity), Radius: 1.4, Shape: draw.CircleGlyph{}}, at)
		}
		covered = append(covered, at)
	}
	return covered
}

func (chart *Chart) draw(c draw.Canvas) {
	lo, hi := [2]float64{math.Inf(1), math.Inf(1)}, [2]float64{math.Inf(-1), math.Inf(-1)}
	for _, s := range chart.Series {
		for axis, values := range s.extents() {
			lo[axis], hi[axis] = widen(lo[axis], hi[axis], values)
		}
	}
	f := newFrame(c, chart.Title, chart.X.covering(lo[0], hi[0], 0.03), chart.Y.covering(lo[1], hi[1], 0.04), 3*pad)
	var drawn []vg.Point
	for _, s := range chart.Series {
		if s.Kind != Line {
			drawn = append(drawn, f.cover(s)...)
			continue
		}
		var line []vg.Point
		for _, p := range s.points {
			line = append(line, f.point(p[0], p[1]))
		}
		if len(line) > 1 {
			f.StrokeLines(s.line(), f.ClipLinesXY(line)...)
		}
		for i, p := range s.points {
			if ringed := s.Ringed != nil && s.Ringed[i]; (ringed || s.Dots) && f.Contains(f.point(p[0], p[1])) {
				f.mark(f.point(p[0], p[1]), s.line().Color, ringed)
			}
		}
		for i, y := range s.Y {
			if at := (vg.Point{X: f.point(s.X[i], 0).X, Y: f.Min.Y}); math.IsInf(y, -1) && f.ContainsX(at.X) {
				f.cross(at, s.line().Color)
			}
		}
		for i := 1; i < len(line); i++ {
			back := line[i-1].Sub(line[i])
			parts := 1 + min(64, vg.Length(math.Hypot(float64(back.X), float64(back.Y)))/pad)
			for part := vg.Length(0); part < parts; part++ {
				drawn = append(drawn, line[i].Add(back.Scale(part/parts)))
			}
		}
	}
	chart.legend(f, drawn)
}

func (f frame) mark(at vg.Point, shade color.Color, ringed bool) {
	disc := func(shade color.Color, radius vg.Length) {
		f.DrawGlyph(draw.GlyphStyle{Color: shade, Radius: radius, Shape: draw.CircleGlyph{}}, at)
	}
	if ringed {
		disc(shade, 3.3)
		shade = color.White
	}
	disc(shade, 2)
}

func (f frame) cross(at vg.Point, shade color.Color) {
	const arm = 2.2
	for _, slope := range []vg.Length{-arm, arm} {
		f.StrokeLine2(draw.LineStyle{Color: shade, Width: 1.1}, at.X-arm, at.Y-slope, at.X+arm, at.Y+slope)
	}
}

func (chart *Chart) legend(f frame, drawn []vg.Point) {
	const sample, row = 20, tickSize + 4
	const ring, cross = -1, -2 // in place of a colour
	entries := slices.DeleteFunc(slices.Clone(chart.Series), func(s Series) bool { return s.Name == "" })
	if slices.ContainsFunc(chart.Series, func(s Series) bool { return slices.Contains(s.Ringed, true) }) && chart.Ringed != "" {
		entries = append(entries, Series{Name: chart.Ringed, Color: ring})
	}
	if slices.ContainsFunc(chart.Series, func(s Series) bool { return slices.Contains(s.Y, math.Inf(-1)) }) && chart.Crossed != "" {
		entries = append(entries, Series{Name: chart.Crossed, Color: cross})
	}
	if len(entries) == 0 {
		return
	}
	label, size := style(tickSize, draw.XLeft, draw.YCenter), vg.Point{Y: vg.Length(len(entries))*row + pad}
	for i := range entries {
		entries[i].Name = fit(label, entries[i].Name, f.Size().X/2)
		size.X = max(size.X, label.Width(entries[i].Name)+sample+3*pad)
	}
	box := emptiestCorner(draw.Crop(f.Canvas, pad, -pad, pad, -pad), size, drawn)
	fill(f.Canvas, color.NRGBA{0xff, 0xff, 0xff, 0xe0}, box)
	outline(f.Canvas, faint, 0.6, box)
	for i, s := range entries {
		x, y := box.Min.X+pad, box.Max.Y-pad/2-(vg.Length(i)+0.5)*row
		switch {
		case s.Kind == Band:
			fill(f.Canvas, s.shade(0.4), vg.Rectangle{Min: vg.Point{X: x, Y: y - 4}, Max: vg.Point{X: x + sample, Y: y + 4}})
		case s.Kind == Scatter:
			f.mark(vg.Point{X: x + sample/2, Y: y}, s.shade(1), false)
		case s.Color == ring:
			f.mark(vg.Point{X: x + sample/2, Y: y}, ink, true)
		case s.Color == cross:
			f.cross(vg.Point{X: x + sample/2, Y: y}, ink)
		default:
			f.StrokeLine2(s.line(), x, y, x+sample, y)
		}
		f.FillText(label, vg.Point{X: x + sample + pad, Y: y + lift}, s.Name)
	}
}

func emptiestCorner(c draw.Canvas, size vg.Point, drawn []vg.Point) (best vg.Rectangle) {
	fewest := len(drawn) + 1
	for _, corner := range []vg.Point{c.Max.Sub(size), c.Min, {X: c.Min.X, Y: c.Max.Y - size.Y}, {X: c.Max.X - size.X, Y: c.Min.Y}} {
		box, hidden := draw.Canvas{Rectangle: vg.Rectangle{Min: corner, Max: corner.Add(size)}}, 0
		for _, p := range drawn {
			if box.Contains(p) {
				hidden++
			}
		}
		if hidden < fewest {
			best, fewest = box.Rectangle, hidden
		}
	}
	return best
}
