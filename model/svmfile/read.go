package svmfile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/libsvm"
	"github.com/mercer-kernels/mercer/internal/dataset"
)

// Detect reports whether a file starts as a LIBSVM model does.
func Detect(file []byte) bool {
	words := bytes.Fields(file[:min(len(file), 100)])
	return len(words) > 0 && new(header).reader(string(words[0])) != nil
}

// A header is a model while it is read, with the counts that the file states.
type header struct {
	Model
	classes, vectors int
	seen             []string
}

// Parse reads a model file. It ignores any text after the last vector.
func Parse(file []byte) (*Model, error) {
	h, line := &header{}, 0
	for !slices.Contains(h.seen, "SV") {
		text, rest, whole := bytes.Cut(file, []byte("\n"))
		if file, line = rest, line+1; !whole && string(bytes.TrimSpace(text)) != "SV" {
			return nil, errCutShort
		}
		if err := h.readLine(strings.Fields(string(text))); err != nil {
			return nil, &dataset.LineError{Line: line, Err: err}
		}
	}
	if err := h.checkKeys(); err != nil {
		return nil, err
	}
	err := h.readVectors(file)
	if at, ok := errors.AsType[*dataset.LineError](err); ok {
		at.Line += line
	}
	if err == nil {
		err = h.Check()
	}
	if err != nil {
		return nil, err
	}
	return &h.Model, nil
}

var errCutShort = errors.New("it is cut short: restore it from a copy, or train again")

func (h *header) readLine(words []string) error {
	if len(words) == 0 {
		return nil
	}
	key, read := words[0], h.reader(words[0])
	if read == nil || slices.Contains(h.seen, key) {
		return fmt.Errorf("the key %.40q is unknown or repeated", key)
	}
	h.seen = append(h.seen, key)
	if err := read(words[1:]); err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	return nil
}

// reader returns what reads the values of a key, or nil if there is no such key.
func (h *header) reader(key string) func([]string) error {
	return map[string]func([]string) error{
		"svm_type":           one(&h.Type, named[Type](typeNames)),
		"kernel_type":        one(&h.Kernel.Type, named[KernelType](kernelNames)),
		"degree":             one(&h.Kernel.Degree, parseCount),
		"gamma":              one(&h.Kernel.Gamma, parseReal),
		"coef0":              one(&h.Kernel.Coef0, parseReal),
		"nr_class":           one(&h.classes, parseCount),
		"total_sv":           one(&h.vectors, parseCount),
		"rho":                list(&h.Rho, parseReal),
		"label":              list(&h.Labels, parseLabel),
		"probA":              list(&h.ProbA, parseReal),
		"probB":              list(&h.ProbB, parseReal),
		"prob_density_marks": list(&h.Marks, parseReal),
		"nr_sv":              list(&h.Counts, parseCount),
		"SV":                 func([]string) error { return nil },
	}[key]
}

func (h *header) checkKeys() error {
	parameters := [][]string{Polynomial: {"degree", "gamma", "coef0"}, RBF: {"gamma"}, Sigmoid: {"gamma", "coef0"}, Precomputed: nil}
	for _, key := range append([]string{"svm_type", "kernel_type", "nr_class", "total_sv", "rho"}, parameters[h.Kernel.Type]...) {
		if !slices.Contains(h.seen, key) {
			return fmt.Errorf("its header has no %s", key)
		}
	}
	if h.classifies() && h.classes != len(h.Labels) || !h.classifies() && h.classes != 2 || h.classes < 1 || h.classes > dataset.MaxClasses {
		return fmt.Errorf("nr_class is %d, which does not fit a %s model with %d labels and at most %d classes", h.classes, typeNames[h.Type], len(h.Labels), dataset.MaxClasses)
	}
	return nil
}

// readVectors takes the coefficients off each line, and leaves the rest to the reader of data.
func (h *header) readVectors(text []byte) error {
	h.Coefficients = make([][]float64, h.classes-1)
	pieces := make([][]byte, 0, min(h.vectors, len(text)))
	for line := 1; line <= h.vectors; line++ {
		end := bytes.IndexByte(text, '\n') + 1
		if end == 0 {
			return errCutShort
		}
		rest := text[:end]
		for c := range h.Coefficients {
			rest = bytes.TrimLeft(rest, " \t")
			at := bytes.IndexAny(rest, " \t\r\n")
			v, err := parseReal(string(rest[:at]))
			if err != nil {
				return &dataset.LineError{Line: line, Err: fmt.Errorf("coefficient %d: %w", c+1, err)}
			}
			h.Coefficients[c], rest = append(h.Coefficients[c], v), rest[at:]
		}
		pieces, text = append(pieces, []byte("0 "), rest), text[end:]
	}
	if h.vectors == 0 {
		h.Vectors, _ = data.FromSparse(nil)
		return nil
	}
	set, err := libsvm.Read(context.Background(), &chain{pieces}, data.ReadOptions{Target: "none"})
	if err != nil {
		return err
	}
	if h.Vectors = set.Rows; h.Vectors.Len() != h.vectors {
		return fmt.Errorf("total_sv is %d, but there are %d vectors", h.vectors, h.Vectors.Len())
	}
	return nil
}

// A chain reads some pieces of text one after another.
type chain struct{ pieces [][]byte }

func (c *chain) Read(p []byte) (n int, err error) {
	for n < len(p) {
		if len(c.pieces) == 0 {
			return n, io.EOF
		}
		copied := copy(p[n:], c.pieces[0])
		if n, c.pieces[0] = n+copied, c.pieces[0][copied:]; len(c.pieces[0]) == 0 {
			c.pieces = c.pieces[1:]
		}
	}
	return n, nil
}

func one[T any](target *T, parse func(string) (T, error)) func([]string) error {
	return func(words []string) (err error) {
		if len(words) != 1 {
			return fmt.Errorf("it takes one value, not %d", len(words))
		}
		*target, err = parse(words[0])
		return err
	}
}

func list[T any](target *[]T, parse func(string) (T, error)) func([]string) error {
	return func(words []string) error {
		*target = []T{}
		for _, word := range words {
			v, err := parse(word)
			if err != nil {
				return err
			}
			*target = append(*target, v)
		}
		return nil
	}
}

func named[T ~int](names []string) func(string) (T, error) {
	return func(word string) (T, error) {
		if i := slices.Index(names, word); i >= 0 {
			return T(i), nil
		}
		return 0, fmt.Errorf("%.40q is none of %s", word, strings.Join(names, ", "))
	}
}

func parseReal(word string) (float64, error) {
	v, err := strconv.ParseFloat(word, 64)
	if err != nil || !(math.Abs(v) <= math.MaxFloat64) {
		return 0, fmt.Errorf("%.40q is not a finite number", word)
	}
	return v, nil
}

func parseLabel(word string) (int32, error) {
	v, err := strconv.ParseInt(word, 10, 32)
	if err != nil {
		return 0, fmt.Errorf("%.40q is not a whole number of 32 bits", word)
	}
	return int32(v), nil
}

func parseCount(word string) (int, error) {
	v, err := parseLabel(word)
	if err == nil && v < 0 {
		err = fmt.Errorf("%d is negative", v)
	}
	return int(v), err
}
