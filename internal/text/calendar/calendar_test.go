package calendar

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"
)

// Package time writes random moments, and reads them back for the expected value.
func TestSpellingsAgreeWithPackageTime(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for order, layouts := range [][]string{
		{
			time.DateOnly, time.DateTime, time.RFC3339Nano, time.RFC1123Z, time.RFC822Z, time.ANSIC, time.RubyDate, "2006/1/2 15:04", "2006.01.02",
			"2006-01-02 15:04:05,000", "2006-01-02 15:04:05.999999-07", "2006-01-02 15:04:05 -0700 UTC", "20060102", "20060102T150405Z0700", "2006-01", "01/2006",
			"2 January 2006", "Monday, January 2, 2006 at 3:04 PM", "02-Jan-06", "02Jan2006:15:04:05", "Jan. 2006", "2006 Jan 2", "January 2nd, 2006",
		},
		DayFirst:   {"02/01/2006", "2.1.2006 15:04", "02-01-2006", "2/1/06", "02.01.06"},
		MonthFirst: {"1/2/2006 3:04:05 pm", "1/2/06, 3:04\u202fPM", "01-02-2006"},
		YearFirst:  {"06-01-02", "06/01/02 15:04"},
	} {
		for _, layout := range layouts {
			for range 200 {
				zone := time.FixedZone("", 1800*(rng.IntN(40)-20))
				text := time.Unix(rng.Int64N(3e9), rng.Int64N(1e9)).In(zone).Format(layout)
				want, err := time.Parse(layout, text)
				if layout == "2006-01-02 15:04:05 -0700 UTC" {
					want, err = time.Parse(layout[:25], text[:25])
				}
				m, ok := Parse(text)
				if seconds := float64(want.UnixMicro()) / 1e6; err != nil || !ok || !(math.Abs(m.Days[order]*86400-seconds) < 1e-5) {
					t.Fatalf("%q gives %v, %v; want %v, %v", text, m, ok, want, err)
				}
			}
		}
	}
}

func TestOtherTexts(t *testing.T) {
	for text, want := range map[string]float64{"6:00 PM": 0.75, "12:00 am": 0, "1970Q2": 90, "1970-W02": 4, "2021-W29": 18827, "1970-01-01 09:00 JST": 0,
		"Fri Jan 02 1970 01:00:00 GMT+0100 (Central European Standard Time)": 1, "Q1 1971": 365, "1970-01-01 01:00 CET": 0, "2023-02-29": math.NaN(), "25:00": math.NaN()} {
		if m, ok := Parse(text); !ok || fmt.Sprint(m.Days[0]) != fmt.Sprint(want) {
			t.Errorf("%q gives %v, %v", text, m, ok)
		}
	}
	for _, text := range []string{"", "May", "Thu", "Mar-21", "1.2.10", "10-20", "3:1", "555-12-3456", "10.0.0.1", "9:00-17:00", "12:00-13:00", "Q3", "W12", "2021-W60", "2021-01-01 (sold)", "2024", "5 Main St"} {
		if m, ok := Parse(text); ok {
			t.Errorf("%q is taken for %v", text, m)
		}
	}
}

func TestOnlyCyclesThatTheTimesCanShow(t *testing.T) {
	for _, c := range []struct {
		rows, months, hours, day int
		want                     string
	}{
		{120, 0, 24, 1, "[week]"}, {800, 0, 24, 1, "[year week]"}, {200, 0, 168, 1, "[year]"}, {60, 1, 0, 1, "[year]"}, {60, 1, 0, 0, "[year]"},
		{30, 12, 0, 1, "[]"}, {100, 0, 1, 1, "[day]"}, {20, 0, 1, 1, "[]"}, {3000, 0, 7, 1, "[year week day]"},
	} {
		shown := Shown(func(yield func(float64) bool) {
			for i := range c.rows {
				yield(float64(time.Date(2001, time.Month(1+i*c.months), c.day, i*c.hours, 0, 0, 0, time.UTC).Unix()) / 86400)
			}
		})
		if fmt.Sprint(shown) != c.want {
			t.Errorf("%+v: got %v", c, shown)
		}
	}
}
