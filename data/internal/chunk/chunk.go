// Package chunk cuts a stream into pieces, parses them on several cores, and returns the results in order.
package chunk

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"sync"

	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
)

const (
	// Size is the usual length of a piece, which stays in a core's cache along with what it parses to.
	Size = 256 << 10
	// MaxLine is the longest line, in bytes.
	MaxLine = 64 << 20
)

// ErrLongLine reports a line past [MaxLine].
var ErrLongLine = fmt.Errorf("a line is longer than the limit of %d MiB: check the line endings, and that every quote is closed", MaxLine>>20)

// A Piece is a run of whole lines. Its text ends in a newline and is valid only while it is parsed.
type Piece struct {
	Text []byte
	Line int // the number of the first, from 1
}

// WholeLines returns the length of the longest prefix of b that ends a line.
func WholeLines(b []byte) int { return bytes.LastIndexByte(b, '\n') + 1 }

// A splitter hands out the pieces of a stream.
type splitter struct {
	r     io.Reader
	whole func([]byte) int
	carry []byte // read, but past the last whole line
	line  int
	ended bool
	pause error // that followed the last piece
}

// next fills *buffer with the next piece. It returns io.EOF after the last.
func (s *splitter) next(buffer *[]byte) (Piece, error) {
	if pause := s.pause; pause != nil {
		s.pause = nil
		return Piece{}, pause
	}
	b, end := append((*buffer)[:0], s.carry...), 0
	for end == 0 && !s.ended {
		if len(b) > MaxLine {
			return Piece{}, fmt.Errorf("line %d: %w", s.line, ErrLongLine)
		}
		var err error
		if b, err = Fill(s.r, b, min(max(Size, 2*len(b)), MaxLine+1)); errors.Is(err, io.EOF) {
			s.ended = true
		} else if err != nil && !errors.Is(err, ErrPause) {
			return Piece{}, err
		}
		end = s.whole(b)
		if errors.Is(err, ErrPause) && end > 0 {
			s.pause = err
		} else if errors.Is(err, ErrPause) && len(b) < Size {
			s.carry = append(s.carry[:0], b...)
			return Piece{}, err
		}
	}
	if s.ended {
		if len(b) == 0 {
			return Piece{}, io.EOF
		}
		if b[len(b)-1] != '\n' {
			b = append(b, '\n')
		}
		end = len(b)
	}
	piece := Piece{b[:end], s.line}
	*buffer, s.carry = b, append(s.carry[:0], b[end:]...)
	s.line += bytes.Count(piece.Text, []byte{'\n'})
	return piece, nil
}

// Fill appends to b until it is n bytes long. Unlike [io.ReadFull], it returns io.EOF for an early
// end, so that io.ErrUnexpectedEOF still means a compressed stream that was cut short.
func Fill(r io.Reader, b []byte, n int) ([]byte, error) {
	for len(b) < n {
		if len(b) == cap(b) { // Growth follows what has arrived, never what a header claims.
			b = slices.Grow(b, min(n-len(b), max(Size, len(b))))
		}
		got, err := r.Read(b[len(b):min(n, cap(b))])
		if b = b[:len(b)+got]; err != nil {
			return b, err
		}
	}
	return b, nil
}

// Parse yields, in order, what the parsers make of the pieces of r, whose first line has the given
// number. Each core gets its own parser. whole is [WholeLines], or its like for a format with quotes.
//
// The sequence ends at the first error, or as soon as ctx does, even while r is blocked.
func Parse[T any](ctx context.Context, r io.Reader, line int, whole func([]byte) int,
	newParser func() func(Piece) (T, error),
) iter.Seq2[T, error] {
	return Map(ctx, (&splitter{r: r, whole: whole, line: line}).next, newParser)
}

// Map is [Parse] for the pieces that next gives, one at a time and in a buffer of each core's own, until io.EOF.
func Map[T any](ctx context.Context, next func(buffer *[]byte) (Piece, error),
	newParser func() func(Piece) (T, error),
) iter.Seq2[T, error] {
	type result struct {
		value T
		err   error
	}
	return func(yield func(T, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		threads := parallel.Threads(ctx)
		pending := make(chan chan result, 4*threads) // in the order of the stream
		var turn sync.Mutex
		ended := false
		take := func(buffer *[]byte) (piece Piece, slot chan result, ok bool) {
			turn.Lock()
			defer turn.Unlock()
			slot = make(chan result, 1)
			select {
			case pending <- slot:
			case <-ctx.Done():
			}
			if ended || ctx.Err() != nil {
				return Piece{}, nil, false
			}
			piece, err := next(buffer)
			if err != nil {
				ended = !errors.Is(err, ErrPause)
				slot <- result{err: err}
				return Piece{}, nil, !ended
			}
			return piece, slot, true
		}
		for range threads {
			go func() {
				var buffer []byte
				parse := newParser()
				for piece, slot, ok := take(&buffer); ok; piece, slot, ok = take(&buffer) {
					if slot != nil {
						value, err := parse(piece)
						slot <- result{value, err}
					}
				}
			}()
		}
		for {
			slot, err := receive(ctx, pending)
			var r result
			if err == nil {
				r, err = receive(ctx, slot)
			}
			if err == nil {
				err = r.err
			}
			if errors.Is(err, io.EOF) || !yield(r.value, err) || err != nil && !errors.Is(err, ErrPause) {
				return
			}
		}
	}
}

func receive[T any](ctx context.Context, c <-chan T) (v T, err error) {
	select {
	case v = <-c:
	case <-ctx.Done():
	}
	return v, ctx.Err()
}
