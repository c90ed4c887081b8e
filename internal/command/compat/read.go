package compat

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strconv"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/libsvm"
	"github.com/mercer-kernels/mercer/internal/dataset"
)

// An input is a data file. It passes on the lines that LIBSVM takes, which are fewer than package
// libsvm does, so that row i is always line i+1.
type input struct {
	file *os.File
	// precomputed demands that a row has every index from 0 on.
	precomputed bool

	lines        *bufio.Reader
	long, unread []byte // a line that outgrew the buffer, and what is left to pass on
	line         int
	entries      int64
	largest      uint64 // of the indices
	shortest     uint64 // the least of the rows' last indices
	shortestLine int
}

// open calls the file by the given words if it cannot be opened.
func open(path, what string) (*input, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, cannotOpen(what, path)
	}
	return &input{file: f, lines: bufio.NewReaderSize(f, 1<<16), shortest: math.MaxUint64}, nil
}

func cannotOpen(what, path string) error { return message("can't open " + what + " " + path) }

func (in *input) Read(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		if len(in.unread) == 0 {
			err = in.next()
		}
		copied := copy(p[n:], in.unread)
		n, in.unread = n+copied, in.unread[copied:]
	}
	return n, err
}

func (in *input) next() error {
	line, err := in.lines.ReadSlice('\n')
	if in.long = in.long[:0]; errors.Is(err, bufio.ErrBufferFull) {
		for in.long = append(in.long, line...); errors.Is(err, bufio.ErrBufferFull); in.long = append(in.long, line...) {
			line, err = in.lines.ReadSlice('\n')
		}
		line = in.long
	}
	if len(line) == 0 || err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	in.line++
	if err := in.screen(line); err != nil {
		return &dataset.LineError{Line: in.line, Err: err}
	}
	in.unread = line
	return nil
}

func (in *input) screen(line []byte) error {
	entries, remark, _ := bytes.Cut(bytes.TrimSpace(line), []byte("#"))
	switch {
	case len(entries) == 0:
		return errors.New("it is blank or only a comment")
	case bytes.IndexByte([]byte("+-.0123456789"), entries[0]) < 0:
		return errors.New("it does not start with a number")
	case bytes.IndexByte(remark, ':') >= 0:
		return errors.New("its comment has a colon")
	case bytes.Contains(entries, []byte("qid:")):
		return errors.New("LIBSVM has no qid")
	}
	head := entries[:max(0, bytes.LastIndexByte(entries, ':'))]
	word := head[bytes.LastIndexAny(head, " \t+")+1:]
	last, err := strconv.ParseUint(string(word), 10, 64)
	if err != nil && len(word) > 0 {
		return nil // The parser says what is wrong.
	}
	if in.largest = max(in.largest, last); last < in.shortest {
		in.shortest, in.shortestLine = last, in.line
	}
	if last > math.MaxInt32 {
		return fmt.Errorf("the index %d is beyond the 32 bits of LIBSVM's files: mercer train takes it", last)
	}
	count := bytes.Count(entries, []byte(":"))
	if in.entries += int64(count); in.precomputed && uint64(count) != last+1 {
		return errors.New("a row of a precomputed kernel starts with 0:sample_serial_number, and then lists every value, zeros too")
	}
	return nil
}

// checkWidth returns an error if a row of a precomputed kernel has ended before the given index.
func (in *input) checkWidth(index uint64) error {
	if in.shortest < index {
		return wrongFormat(in.shortestLine, fmt.Errorf("it has %d kernel values, but sample_serial_number %d is in use", in.shortest, index))
	}
	return nil
}

func wrongFormat(line int, cause error) error {
	return message(fmt.Sprintf("Wrong input format at line %d\n%v", line, cause))
}

// all reads the whole file, and returns its rows and labels.
func (in *input) all(ctx context.Context) (*data.Rows, []float64, error) {
	return in.take(libsvm.Read(ctx, in, data.ReadOptions{}))
}

// take checks what the parser has made of some lines.
func (in *input) take(set *data.Set, err error) (*data.Rows, []float64, error) {
	if at, ok := errors.AsType[*dataset.LineError](err); ok {
		return nil, nil, wrongFormat(at.Line, at.Err)
	} else if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", in.file.Name(), err)
	}
	labels, err := set.Target.Values()
	if err != nil || len(labels) == 0 {
		return nil, nil, wrongFormat(set.Lines[0], errors.New("its label is not a number"))
	}
	return set.Rows, labels, nil
}
