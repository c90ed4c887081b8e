package chunk

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"time"
)

// These are no faults: they pass from a [Live] reader through the parsers to [Sets], and reading goes on after them.
var (
	// ErrPause says that nothing more has arrived, so that the rows so far should be handed out.
	ErrPause = errors.New("the input pauses")
	// ErrIdle is an ErrPause that has lasted, so that the writer is probably waiting for an answer.
	ErrIdle = fmt.Errorf("%w for long", ErrPause)
)

const idleTime = 100 * time.Millisecond

// Live returns a reader that gives [ErrPause] and then [ErrIdle] before it blocks. It reads ahead
// until ctx ends, so a writer that keeps ahead of the work causes no pause.
func Live(ctx context.Context, r io.Reader) io.Reader {
	const ahead, most = 64, 64 << 10
	l := &live{ctx: ctx, arrivals: make(chan arrival, ahead)}
	go func() {
		for buffer := make([]byte, most); ; {
			n, err := r.Read(buffer)
			select {
			case l.arrivals <- arrival{bytes.Clone(buffer[:n]), err}:
			case <-ctx.Done():
				return
			}
			if err != nil {
				return
			}
		}
	}()
	return l
}

type arrival struct {
	text []byte
	err  error
}

type live struct {
	ctx      context.Context
	arrivals chan arrival
	arrival        // what is left of the last
	told     error // the pause that was given since then
}

func (l *live) Read(b []byte) (int, error) {
	for len(l.text) == 0 && l.err == nil {
		var idle <-chan time.Time
		switch {
		case l.told == nil && len(l.arrivals) == 0:
			l.told = ErrPause
			return 0, l.told
		case l.told != nil && !errors.Is(l.told, ErrIdle):
			idle = time.After(idleTime)
		}
		select {
		case l.arrival = <-l.arrivals:
			l.told = nil
		case <-idle:
			l.told = ErrIdle
			return 0, l.told
		case <-l.ctx.Done():
			return 0, l.ctx.Err()
		}
	}
	if len(l.text) == 0 {
		return 0, l.err
	}
	n := copy(b, l.text)
	l.text = l.text[n:]
	return n, nil
}

// fillSample is [Fill] that gives ErrIdle once its whole lines exceed least bytes and a slow writer has had
// its time, and no other pause.
func fillSample(r io.Reader, b []byte, n, least int) (_ []byte, err error) {
	for start := time.Now(); ; {
		if b, err = Fill(r, b, n); !errors.Is(err, ErrPause) {
			return b, err
		}
		if (errors.Is(err, ErrIdle) || time.Since(start) > idleTime) && WholeLines(b) > least {
			return b, ErrIdle
		}
	}
}

// An idleOnce repeats the pause that ended a sample.
type idleOnce struct{ told bool }

func (i *idleOnce) Read([]byte) (int, error) {
	if i.told {
		return 0, io.EOF
	}
	i.told = true
	return 0, ErrIdle
}
