package plot

import (
	"math"
	"time"
)

// dayTicks returns at most about count ticks at round times, or none if the axis is outside the calendar.
func (a Axis) dayTicks(count int) (ticks []tick) {
	const secondsPerDay, mostDays = 86400, 2.9e6 // until about the year 9900
	if !(a.Min < a.Max && max(-a.Min, a.Max) < mostDays) {
		return nil
	}
	type step struct {
		months, minutes int
		layout          string
	}
	var steps []step
	for _, minutes := range []int{1, 5, 15, 60, 180, 360} {
		steps = append(steps, step{minutes: minutes, layout: "15:04"})
	}
	for _, days := range []int{1, 2, 7, 14} {
		steps = append(steps, step{minutes: days * 24 * 60, layout: "2 Jan"})
	}
	for _, months := range []int{1, 3, 6} {
		steps = append(steps, step{months: months, layout: "2006-01"})
	}
	for _, years := range []int{1, 2, 5, 10, 20, 50, 100, 500, 5000} {
		steps = append(steps, step{months: 12 * years, layout: "2006"})
	}
	var s step
	for _, s = range steps {
		if (30.4*float64(s.months)+float64(s.minutes)/(24*60))*float64(count) >= a.Max-a.Min {
			break
		}
	}
	first := time.Unix(int64(math.Floor(a.Min*secondsPerDay)), 0).UTC()
	for i := 0; ; i++ {
		stride := time.Duration(s.minutes) * time.Minute
		at := first.Truncate(stride).Add(time.Duration(i) * stride)
		if s.months > 0 {
			months := (12*first.Year()+int(first.Month())-1)/s.months + i
			at = time.Date(0, time.Month(months*s.months+1), 1, 0, 0, 0, 0, time.UTC)
		}
		days := float64(at.Unix()) / secondsPerDay
		if days > a.Max {
			return ticks
		} else if days >= a.Min {
			ticks = append(ticks, tick{a.fraction(days), at.Format(s.layout)})
		}
	}
}
