// Package calendar reads dates and times in their usual spellings, as days since 1970 in UTC, and places them on their cycles.
//
// Package time needs a layout for each spelling, and cannot tell which orders of day and month a text allows.
package calendar

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// An Order is that of three numbers of which the year is not plainly the first.
type Order uint8

// The orders, after none.
const (
	DayFirst Order = 1 + iota
	MonthFirst
	YearFirst
)

// A Moment is what a text may mean.
type Moment struct {
	// Days has its time under each order, or NaN. That for no order is set if all mean the same.
	Days [YearFirst + 1]float64
	// Ordered is set if the text is numbers whose order has to be known, and Clock if it has no date.
	Ordered, Clock bool
	// Dashed is set if those numbers are joined by dashes, where a short year may well come first.
	Dashed bool
	// Loose is set for a short form that codes and scores can have too, such as 2010-11 or 12:30.
	Loose bool
}

// A scanner splits a text into a time of day and the parts of a date.
type scanner struct {
	rest                 string
	numbers              []string
	marks                []byte // after each number
	month, quarter, week int
	seconds              float64
	hasClock, hasWeekday bool
}

// Parse reports whether text has the form of a date or a time, even if that does not exist.
func Parse(text string) (m Moment, ok bool) {
	const longest = 48
	if start, _, named := strings.Cut(text, " ("); named && strings.HasSuffix(text, ")") && strings.Contains(start, ":") {
		text = start // JavaScript and mail add the zone's name.
	}
	if len(text) > longest || strings.HasPrefix(text, "-") {
		return m, false
	}
	s := scanner{rest: strings.TrimSpace(text), numbers: make([]string, 0, 4), marks: make([]byte, 0, 4)}
	for s.rest != "" {
		if !s.token() || len(s.numbers) > 3 {
			return m, false
		}
	}
	if m, ok = s.date(); ok {
		for k := range m.Days {
			m.Days[k] += s.seconds / secondsPerDay
		}
	}
	return m, ok
}

func isDigit(c byte) bool  { return c-'0' <= 9 }
func isLetter(c byte) bool { return c|0x20-'a' <= 'z'-'a' }

// take returns the longest start of the rest that is all of one kind.
func (s *scanner) take(kind func(byte) bool) (run string) {
	n := 0
	for n < len(s.rest) && kind(s.rest[n]) {
		n++
	}
	run, s.rest = s.rest[:n], s.rest[n:]
	return run
}

// skip passes over one byte if it is among the given.
func (s *scanner) skip(among string) bool {
	found := s.rest != "" && strings.IndexByte(among, s.rest[0]) >= 0
	if found {
		s.rest = s.rest[1:]
	}
	return found
}

func (s *scanner) token() bool {
	digits := s.take(isDigit)
	switch {
	case digits == "" && s.skip(" ,-/."):
		return true
	case digits == "":
		return s.word(strings.ToLower(s.take(isLetter)))
	case len(digits) <= 2 && s.skip(":"):
		return s.clock(digits, s.take(isDigit), "")
	case len(digits) == 8 && len(s.numbers) == 0: // 20240131, perhaps with T123000
		s.numbers, s.marks = append(s.numbers, digits[:4], digits[4:6], digits[6:]), append(s.marks, '-', '-', 0)
		if len(s.rest) >= 7 && s.rest[0] == 'T' && s.rest[3] != ':' && s.skip("T") {
			digits = s.take(isDigit)
			return len(digits) == 6 && s.clock(digits[:2], digits[2:4], digits[4:])
		}
		return true
	}
	s.numbers, s.marks = append(s.numbers, digits), append(s.marks, (s.rest + " ")[0])
	s.skip(":") // as in 31JAN2024:12:30:00
	return len(digits) <= 2 || len(digits) == 4
}

var (
	monthNames = strings.Fields("january february march april may june july august september october november december")
	dayNames   = strings.Fields("monday tuesday wednesday thursday friday saturday sunday")
	// zones has the hours ahead of UTC.
	zones = map[string]float64{
		"z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7,
		"wet": 0, "west": 1, "bst": 1, "eet": 2, "eest": 3, "msk": 3, "hkt": 8, "sgt": 8, "awst": 8, "jst": 9, "kst": 9,
		"acst": 9.5, "acdt": 10.5, "aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13, "hst": -10, "akst": -9, "akdt": -8,
	}
)

func (s *scanner) word(word string) bool {
	starts := func(name string) bool { return len(word) >= 3 && strings.HasPrefix(name, word) }
	switch word {
	case "t", "at", "st", "nd", "rd", "th":
		return len(s.numbers) > 0
	case "w":
		digits := s.take(isDigit)
		s.week = atoi(digits)
		return len(digits) == 2 && s.week >= 1 && s.week <= 53 && len(s.numbers) == 1
	case "q":
		s.quarter = atoi(s.take(isDigit))
		return s.quarter >= 1 && s.quarter <= 4
	}
	if k := slices.IndexFunc(monthNames, starts); k >= 0 && s.month == 0 {
		s.month = k + 1
		return true
	}
	s.hasWeekday = slices.ContainsFunc(dayNames, starts)
	return s.hasWeekday
}

func atoi(digits string) int {
	n, _ := strconv.Atoi(digits) // What is no number, or too large, is out of every range.
	return n
}

// clock takes the rest of a time of day, and its zone.
func (s *scanner) clock(hours, minutes, seconds string) bool {
	if seconds == "" && s.skip(":") {
		seconds = s.take(isDigit)
	}
	h, fraction := atoi(hours), 0.0
	if len(s.rest) > 1 && isDigit(s.rest[1]) && seconds != "" && s.skip(".,") {
		fraction, _ = strconv.ParseFloat("0."+s.take(isDigit), 64)
	}
	ok := !s.hasClock && len(minutes) == 2 && (len(seconds) == 0 || len(seconds) == 2)
	ahead := 0.0
	for range 2 { // the half of the day, and then the zone's name
		before := s.rest
		s.rest = strings.TrimLeft(s.rest, " \u00a0\u202f")
		word := strings.ToLower(s.take(isLetter))
		if zone, isZone := zones[word]; isZone {
			ahead = 3600 * zone
		} else if (word == "am" || word == "pm") && h >= 1 && h <= 12 {
			h = h%12 + 12*strings.Count(word, "p")
		} else {
			s.rest = before
		}
	}
	if offset := strings.TrimPrefix(s.rest, " "); len(offset) > 1 && (offset[0] == '+' || offset[0] == '-') {
		s.rest = offset[1:]
		digits := s.take(isDigit)
		if s.skip(":") {
			digits += s.take(isDigit)
		}
		n := atoi(digits)
		if len(digits) <= 2 {
			n *= 100
		}
		ahead, ok = float64(n/100*3600+n%100*60), ok && digits != "" && n <= 1400 && len(s.numbers) > 0
		if offset[0] == '-' {
			ahead = -ahead
		}
		s.rest = strings.TrimRightFunc(s.rest, func(r rune) bool { return r == ' ' || r >= 'A' && r <= 'Z' }) // Go adds the zone's name.
	}
	s.seconds, s.hasClock = float64(3600*h+60*atoi(minutes)+atoi(seconds))+fraction, true
	if s.seconds > secondsPerDay || atoi(minutes) > 59 || atoi(seconds) > 60 {
		s.seconds = math.NaN()
	}
	s.seconds -= ahead
	return ok
}

// dayOf returns the day since 1970, or NaN if there is no such date. Years of two digits run from 1969 to 2068.
func dayOf(year string, month, day int) float64 {
	y := atoi(year)
	if len(year) == 2 {
		y = 1969 + (y+31)%100
	}
	t := time.Date(y, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	if len(year) < 2 || int(t.Month()) != month || t.Day() != day {
		return math.NaN()
	}
	return float64(t.Unix() / secondsPerDay)
}

func plain(days float64, loose bool) (Moment, bool) {
	return Moment{Days: [...]float64{days, days, days, days}, Loose: loose}, true
}

func (s *scanner) date() (m Moment, ok bool) {
	n := s.numbers
	year := slices.IndexFunc(n, func(digits string) bool { return len(digits) == 4 })
	recent := year >= 0 && n[year] >= "1700" && n[year] < "2200"
	switch {
	case s.week > 0 && len(n) == 1 && recent && s.month+s.quarter == 0:
		// ISO's first week has the 4th of January, and day 4 was a Monday.
		return plain(4+7*(math.Floor((dayOf(n[0], 1, 4)-4)/7)+float64(s.week-1)), false)
	case s.week > 0:
	case s.quarter > 0 && len(n) == 1 && recent:
		return plain(dayOf(n[0], 3*s.quarter-2, 1), false)
	case s.quarter > 0:
	case s.month > 0 && len(n) == 1 && recent:
		return plain(dayOf(n[0], s.month, 1), false)
	case s.month > 0 && len(n) == 2 && year == 0:
		return plain(dayOf(n[0], s.month, atoi(n[1])), false)
	case s.month > 0 && len(n) == 2:
		return plain(dayOf(n[1], s.month, atoi(n[0])), false)
	case s.month > 0:
	case len(n) == 0 && s.hasClock && !s.hasWeekday:
		s.seconds = math.Mod(s.seconds+secondsPerDay, secondsPerDay)
		return Moment{Clock: true, Loose: true}, true
	case len(n) == 2 && recent && len(n[1-year]) == 2 && (s.marks[0] == '-' || s.marks[0] == '/'):
		return plain(dayOf(n[year], atoi(n[1-year]), 1), true)
	case len(n) != 3 || s.marks[0] != s.marks[1] || strings.IndexByte("-/.", s.marks[0]) < 0 || len(n[1]) > 2:
	case year == 0 && len(n[2]) <= 2:
		return plain(dayOf(n[0], atoi(n[1]), atoi(n[2])), !recent)
	case year == 2 || len(n[2]) == 2 && (s.marks[0] == '/' || len(n[0])+len(n[1]) == 4): // 1.2.10 is a version.
		return s.ordered(!recent), true
	}
	return m, false
}

func (s *scanner) ordered(loose bool) Moment {
	n, nan := s.numbers, math.NaN()
	m := Moment{Ordered: true, Dashed: s.marks[0] == '-', Loose: loose && s.marks[0] != '/' && !s.hasClock}
	m.Days = [...]float64{nan, dayOf(n[2], atoi(n[1]), atoi(n[0])), dayOf(n[2], atoi(n[0]), atoi(n[1])), nan}
	if len(n[2]) == 2 {
		m.Days[YearFirst] = dayOf(n[0], atoi(n[1]), atoi(n[2]))
	}
	if m.Days[DayFirst] == m.Days[MonthFirst] {
		m.Days[0] = m.Days[DayFirst]
	}
	return m
}
