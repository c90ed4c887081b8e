package lang

import (
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

type tokenKind int

const (
	endToken tokenKind = iota
	numberToken
	nameToken
	symbolToken
)

type token struct {
	kind     tokenKind
	text     string
	from, to int // byte offsets in the formula
}

var numberPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?`)
})

// scan returns the first token of the formula at or after an offset.
func scan(formula string, offset int) token {
	rest := strings.TrimLeftFunc(formula[offset:], unicode.IsSpace)
	from := len(formula) - len(rest)
	first, length := utf8.DecodeRuneInString(rest)
	kind := symbolToken
	switch number := numberPattern().FindString(rest); {
	case rest == "":
		kind = endToken
	case number != "":
		kind, length = numberToken, len(number)
	case strings.HasPrefix(rest, "**"):
		return token{symbolToken, "^", from, from + 2}
	case isNamePart(first) && !unicode.IsDigit(first):
		kind, length = nameToken, len(rest)-len(strings.TrimLeftFunc(rest, isNamePart))
	}
	return token{kind, rest[:length], from, from + length}
}

func isNamePart(c rune) bool { return c == '_' || unicode.IsLetter(c) || unicode.IsDigit(c) }
