package calendar

import (
	"iter"
	"math"
	"time"
)

// A Cycle is a period in which much of life repeats.
type Cycle string

// The cycles.
const (
	Year Cycle = "year"
	Week Cycle = "week"
	Day  Cycle = "day"
)

// Cycles lists them all, in the order of their columns.
var Cycles = []Cycle{Year, Week, Day}

const (
	secondsPerDay = 86400
	daysPerYear   = 365.2425
)

// Sincos places a time on the cycle's circle. A week goes round in seven steps.
func (c Cycle) Sincos(days float64) (sin, cos float64) {
	turns := days
	switch c {
	case Year:
		turns = days / daysPerYear
	case Week:
		turns = math.Mod(math.Floor(days), 7) / 7
	case Day:
		turns = float64(secondOfDay(days)) / secondsPerDay
	}
	return math.Sincos(2 * math.Pi * (turns - math.Floor(turns)))
}

func secondOfDay(days float64) int {
	return int(math.Round((days-math.Floor(days))*secondsPerDay)) % secondsPerDay
}

func timeOf(days float64) time.Time {
	return time.Unix(int64(math.Round(days*secondsPerDay)), 0).UTC()
}

// IsClock reports whether times that reach from low to high are times of day without a date.
func IsClock(low, high float64) bool { return low >= 0 && high > 0 && high <= 1 }

// Shown returns the cycles that some times can show. They must go round one and a half times, so that a
// cycle is not the trend again, and not come only at one point of it. NaN is skipped.
func Shown(times iter.Seq[float64]) (shown []Cycle) {
	var first time.Time
	var months, weekdays, clocks, monthDays, withinMonths bool // whether each varies or occurs
	low, high := math.Inf(1), math.Inf(-1)
	for days := range times {
		if math.IsNaN(days) {
			continue
		}
		if t := timeOf(days); low > high {
			first, withinMonths = t, t.AddDate(0, 0, 1).Day() > 2
		} else if !months || !weekdays || !clocks || !monthDays || !withinMonths {
			months, weekdays = months || t.Month() != first.Month(), weekdays || t.Weekday() != first.Weekday()
			clocks, monthDays = clocks || (t.Unix()-first.Unix())%secondsPerDay != 0, monthDays || t.Day() != first.Day()
			withinMonths = withinMonths || t.AddDate(0, 0, 1).Day() > 2
		}
		low, high = min(low, days), max(high, days)
	}
	const rounds = 1.5
	span := high - low
	if months && span >= rounds*daysPerYear {
		shown = append(shown, Year)
	}
	if weekdays && monthDays && withinMonths && span >= rounds*7 { // Monthly rows fall on any weekday, to no purpose.
		shown = append(shown, Week)
	}
	if clocks && (span >= rounds || IsClock(low, high)) {
		shown = append(shown, Day)
	}
	return shown
}

// Format writes a time for a message.
func Format(days float64, isClock bool) string {
	switch {
	case isClock:
		return timeOf(days).Format(time.TimeOnly)
	case secondOfDay(days) == 0:
		return timeOf(days).Format(time.DateOnly)
	}
	return timeOf(days).Format(time.DateTime)
}
