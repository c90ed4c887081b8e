package plot

import (
	"bytes"
	"encoding/xml"
	"errors"
	"image"
	"image/color"
	"image/png"
	"io"
	"math"
	"slices"
	"strings"
	"testing"
)

func render(t *testing.T, format Format, panels ...Panel) []byte {
	t.Helper()
	var file bytes.Buffer
	if err := Write(&file, format, panels...); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

// texts parses an SVG picture, and returns what is written in it.
func texts(t *testing.T, panels ...Panel) (all []string) {
	t.Helper()
	for decoder := xml.NewDecoder(bytes.NewReader(render(t, SVG, panels...))); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return all
		} else if err != nil {
			t.Fatal(err)
		}
		if text, ok := token.(xml.CharData); ok && strings.TrimSpace(string(text)) != "" {
			all = append(all, string(text))
		}
	}
}

func TestUsersTextStaysText(t *testing.T) {
	const name = `a<b> & "c"`
	got := texts(t, &Chart{Title: "x\x00y\xff", Series: []Series{{Name: name}, {Name: strings.Repeat("long ", 1000)}}})
	if !slices.Contains(got, name) || !slices.Contains(got, "x y\uFFFD") || !strings.HasSuffix(got[len(got)-1], "…") {
		t.Errorf("the picture holds %q", got)
	}
}

func TestTicksAreRound(t *testing.T) {
	for want, a := range map[string]Axis{
		"0 0.2 0.4 0.6 0.8 1":           {Max: 1},
		"0 1 2":                         {Scale: Whole, Min: -0.1, Max: 2.1},
		"1e-400 1e-300 1e-200 1e-100 1": {Scale: Log10, Min: -435, Max: 1},
		"0.01 0.1 1 10":                 {Scale: Log10, Min: -2.5, Max: 1},
	} {
		var labels []string
		for _, tick := range a.ticks(5) {
			labels = append(labels, tick.label)
		}
		if got := strings.Join(labels, " "); got != want {
			t.Errorf("%+v has the ticks %s, want %s", a, got, want)
		}
	}
}

func TestDegenerateValuesDraw(t *testing.T) {
	for _, v := range [][]float64{{}, {0}, {5, 5}, {math.NaN(), math.Inf(-1)}, {-1e308, 1e308}, {0, 5e-324}, {1, 1 + 1e-15}} {
		for _, scale := range []Scale{Linear, Whole, Log10} {
			axis := Axis{Scale: scale}
			panels := []Panel{&Chart{X: axis, Y: axis, Series: []Series{{X: v, Y: v, Dots: true}}}, &HeatMap{Values: [][]float64{v}, Key: axis}}
			if file := render(t, SVG, panels...); bytes.Contains(file, []byte(`"NaN`)) || bytes.Contains(file, []byte("NaN,")) {
				t.Errorf("%v on scale %d is drawn at NaN", v, scale)
			}
		}
	}
}

func TestHeatMapHasItsFirstRowAtTheBottom(t *testing.T) {
	for _, size := range []int{2, 100} {
		values := make([][]float64, size)
		for row := range values {
			values[row] = make([]float64, size)
			for column := range size / 2 {
				values[row][column] = float64(1 - 2*row/size) // 1 in the bottom left quarter
			}
		}
		picture, err := png.Decode(bytes.NewReader(render(t, PNG, &HeatMap{Values: values})))
		if err != nil {
			t.Fatal(err)
		}
		whole := picture.Bounds().Max
		for at, want := range map[image.Point]color.RGBA{{2, 6}: darkToBright[4], {2, 2}: darkToBright[0], {6, 6}: darkToBright[0]} {
			if got := color.RGBAModel.Convert(picture.At(at.X*whole.X/10, at.Y*whole.Y/10)); got != want {
				t.Errorf("size %d: the colour at %v tenths is %v, want %v", size, at, got, want)
			}
		}
	}
}

func TestAnAxisOfDaysHasRoundTimes(t *testing.T) {
	const y2020 = 18262 // days from 1970
	for span, want := range map[float64]string{
		0.5: "03:00 06:00 09:00 12:00", 5: "2 Jan 3 Jan 4 Jan 5 Jan 6 Jan", 400: "2020-04 2020-07 2020-10 2021-01", 12000: "2025 2030 2035 2040 2045 2050", 1e300: "",
	} {
		var labels []string
		for _, tick := range (Axis{Scale: Days, Min: y2020 + 0.01, Max: y2020 + span}).ticks(8) {
			labels = append(labels, tick.label)
		}
		if got := strings.Join(labels, " "); got != want {
			t.Errorf("%g days: got %q, want %q", span, got, want)
		}
	}
}
