package chunk

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Head returns a sample from the start of a text, and a reader of the whole text. Both are without
// a byte-order mark, in UTF-8 if that mark said UTF-16, and with newlines where lines ended in a
// carriage return alone. The sample is whole lines: [Size] bytes, or more if that is under a few lines.
// From a [Live] reader it is the lines that come without delay.
func Head(r io.Reader) (sample []byte, text io.Reader, err error) { return HeadBeyond(r, 0) }

// HeadBeyond is [Head] that waits for a [Live] reader until the sample is longer than some bytes.
func HeadBeyond(r io.Reader, least int) (sample []byte, text io.Reader, err error) {
	const fewLines = 16
	for size := Size; ; size = min(2*size, WholeLines(sample)+MaxLine+1) {
		sample, err = fillSample(r, sample, size, least)
		ended, idle := errors.Is(err, io.EOF), errors.Is(err, ErrIdle)
		switch {
		case ended:
			r = bytes.NewReader(nil) // A terminal would wait for a second end.
		case idle:
			r = io.MultiReader(&idleOnce{}, r)
		case err != nil:
			return nil, nil, err
		}
		text = io.MultiReader(bytes.NewReader(sample), r)
		lines := bytes.Count(sample, []byte{'\n'})
		switch whole := WholeLines(sample); {
		case size == Size && hasByteOrderMark(sample):
			return headOfDecoded(transform.NewReader(text, unicode.BOMOverride(transform.Nop)))
		case bytes.IndexByte(sample, 0) >= 0:
			return nil, nil, Fault([]string{"Encoding"}, "this is not text in UTF-8, nor another known format")
		case lines == 0 && bytes.IndexByte(sample[:max(0, len(sample)-1)], '\r') >= 0:
			return Head(returnsToNewlines{text})
		case len(sample)-whole > MaxLine:
			return nil, nil, fmt.Errorf("line %d: %w", lines+1, ErrLongLine)
		case ended:
			return sample, text, nil
		case idle || whole >= MaxLine || lines >= fewLines:
			return sample[:whole], text, nil
		}
	}
}

// CheckUTF8 returns an error for the first line of text that is in another encoding.
func CheckUTF8(text []byte, firstLine int) error {
	if utf8.Valid(text) {
		return nil
	}
	at := 0
	for r, n := utf8.DecodeRune(text); r != utf8.RuneError || n > 1; r, n = utf8.DecodeRune(text[at:]) {
		at += n
	}
	line, from := firstLine+bytes.Count(text[:at], []byte{'\n'}), max(WholeLines(text[:at]), at-20)
	return Fault([]string{"Encoding"}, "line %d is not text in UTF-8, at %s", line, Quote(text[from:at+1]))
}

func hasByteOrderMark(b []byte) bool {
	return bytes.HasPrefix(b, []byte("\ufeff")) || bytes.HasPrefix(b, []byte("\xff\xfe")) || bytes.HasPrefix(b, []byte("\xfe\xff"))
}

// headOfDecoded refuses a second mark, each of which would otherwise add a decoder.
func headOfDecoded(r io.Reader) ([]byte, io.Reader, error) {
	start, err := Fill(r, nil, 3)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, nil, err
	}
	if hasByteOrderMark(start) {
		return nil, nil, errors.New("the text starts with two byte-order marks: save it again as UTF-8")
	}
	return Head(io.MultiReader(bytes.NewReader(start), r))
}

type returnsToNewlines struct{ io.Reader }

func (r returnsToNewlines) Read(b []byte) (int, error) {
	n, err := r.Reader.Read(b)
	for i, c := range b[:n] {
		if c == '\r' {
			b[i] = '\n'
		}
	}
	return n, err
}

// Quote shows a piece of a file in a message, cut short if it is long.
func Quote[T string | []byte](text T) string {
	const limit = 40
	if len(text) > limit {
		return strconv.Quote(string(text[:limit])) + "…"
	}
	return strconv.Quote(string(text))
}

// Texts collects many short strings, under 2 GiB in all, in one allocation.
type Texts struct {
	all  []byte
	ends []int32
}

// Grow makes room for a number of short strings.
func (t *Texts) Grow(n int) { t.all, t.ends = slices.Grow(t.all, 4*n), slices.Grow(t.ends, n) }

// Add copies one string.
func (t *Texts) Add(text []byte) {
	t.all = append(t.all, text...)
	t.ends = append(t.ends, int32(len(t.all)))
}

// Len returns the number of strings.
func (t *Texts) Len() int { return len(t.ends) }

// AppendTo appends the strings to list.
func (t *Texts) AppendTo(list []string) []string {
	all, start := string(t.all), int32(0)
	for _, end := range t.ends {
		list, start = append(list, all[start:end]), end
	}
	return list
}
