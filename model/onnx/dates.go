package onnx

import (
	"math"
	"strings"

	"github.com/mercer-kernels/mercer/data"
)

// The spellings of a time that a graph reads.
const (
	clockPattern   = `\d\d?:\d\d(:\d\d(\.\d+)?)?`
	isoPattern     = `\d{4}[-/]\d\d?([-/]\d\d?([T ]` + clockPattern + `(Z|\+00:00)?)?)?`
	orderedPattern = `\d\d?[-/]\d\d?[-/](\d\d|\d{4})( ` + clockPattern + `)?`
)

// days returns the days since 1970 that some texts stand for. An empty text gives NaN, and one that it cannot read +Inf.
func days(g *graph, texts value, order data.DateOrder) value {
	g.domains[""] = 20 // the first with operators on text
	text := func(s string) value { return tensor(g, []string{s}) }
	matches := func(pattern string) value { return g.op("RegexFullMatch", texts, textAttribute("pattern", pattern)) }
	texts = g.op("Where", matches(clockPattern), g.op("StringConcat", text("1970-01-01T"), texts), texts)
	readable, iso := matches(isoPattern), matches(isoPattern)
	if order != 0 {
		readable = matches(isoPattern + "|" + orderedPattern)
	}
	tokens := g.op("Where", readable, texts, text("0"))
	for _, mark := range strings.Split("T -/:Z+", "") {
		split := []value{g.fresh(), g.fresh()}
		g.node("StringSplit", split, tokens, textAttribute("delimiter", mark))
		tokens = g.op("Flatten", split[0], axis(1))
	}
	// Splitting pads with empty texts, which count for nothing here.
	places := g.op("CumSum", g.op("Sub", 1.0, g.indicator("Equal", tokens, text(""))), 1)
	numbers := g.cast(g.op("StringConcat", text("0"), tokens), doubleType)
	number := func(place float64) value {
		return g.reduce("ReduceSum", g.op("Mul", numbers, g.indicator("Equal", places, place)), false)
	}
	year, month, day := number(1), number(2), number(3)
	if at, ordered := map[data.DateOrder][3]float64{data.DayFirst: {3, 2, 1}, data.MonthFirst: {3, 1, 2}, data.YearFirst: {1, 2, 3}}[order]; ordered {
		short := number(at[0]) // Two digits are a year from 1969 to 2068.
		short = g.op("Add", short, g.op("Add", g.op("Mul", g.indicator("Less", short, 100.0), 1900.0), g.op("Mul", g.indicator("Less", short, 69.0), 100.0)))
		year, month, day = g.op("Where", iso, year, short), g.op("Where", iso, month, number(at[1])), g.op("Where", iso, day, number(at[2]))
	}
	seconds := g.op("Add", g.op("Add", g.op("Mul", number(4), 3600.0), g.op("Mul", number(5), 60.0)), number(6))
	time := g.op("Add", civilDays(g, year, month, g.op("Max", day, 1.0)), g.op("Div", seconds, secondsPerDay))
	time = g.op("Where", g.op("Greater", g.op("Max", month, g.op("Sub", day, 19.0)), 12.0), math.Inf(1), time)
	return g.op("Where", readable, time, g.op("Where", g.op("Equal", texts, text("")), math.NaN(), math.Inf(1)))
}

const secondsPerDay = 86400.0

// civilDays counts in years that start in March, so that a leap day comes last.
func civilDays(g *graph, year, month, day value) value {
	const epoch = 719469.0 // the count of 1 January 1970
	whole := func(v value, by float64) value { return g.op("Floor", g.op("Div", v, by)) }
	early := g.indicator("Less", month, 3.0)
	year, month = g.op("Sub", year, early), g.op("Add", month, affine(g, early, 12, -3))
	leapDays := g.op("Add", g.op("Sub", whole(year, 4), whole(year, 100)), whole(year, 400))
	return g.op("Add", g.op("Add", affine(g, year, 365, -epoch), leapDays), g.op("Add", whole(affine(g, month, 153, 2), 5), day))
}

// cycle returns the sine or the cosine of a time in the year, the week or the day that a column's name ends in.
// It is 0 where the time is missing.
func cycle(g *graph, days value, name, function string) value {
	fraction := func(v value) value { return g.op("Sub", v, g.op("Floor", v)) }
	var turns value
	switch name[strings.LastIndexByte(name, ':')+1:] {
	case "year":
		turns = g.op("Div", days, 365.2425)
	case "week":
		turns = g.op("Div", g.op("Mod", g.op("Floor", days), 7.0, intAttribute("fmod", 1)), 7.0)
	default:
		turns = g.op("Div", g.op("Round", g.op("Mul", fraction(days), secondsPerDay)), secondsPerDay)
	}
	return g.op("Where", g.op("IsNaN", days), 0.0, g.op("Sin", affine(g, fraction(turns), 2*math.Pi, flag(function == "cos")*math.Pi/2)))
}
