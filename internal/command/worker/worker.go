// Package worker is the child process behind the Python package. It answers binary requests on its
// standard streams, several at once, and keeps the models that it has trained or been sent.
//
// The two sides ship in one wheel, so the protocol has no versions and is no public interface.
package worker

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/mercer-kernels/mercer/check"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/machines"
	"github.com/mercer-kernels/mercer/internal/fit/solve"
	"github.com/mercer-kernels/mercer/internal/formula/lang"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/model"
)

// A Command runs the command line's arguments. It returns the report as JSON, and as text with tabs between its columns.
type Command func(ctx context.Context, args []string, stdin io.Reader) (json, text string, err error)

type server struct {
	in      *bufio.Reader
	command Command
	models  sync.Map // by the key that the parent chose
	ended   context.CancelCauseFunc

	writing sync.Mutex
	out     *bufio.Writer
}

// Serve answers requests until its input ends. It does not wait for those that are under way, as nobody would hear them.
func Serve(ctx context.Context, in io.Reader, out io.Writer, command Command) error {
	ctx, ended := context.WithCancelCause(ctx)
	s := &server{in: bufio.NewReader(in), out: bufio.NewWriter(out), command: command, ended: ended}
	go s.serveNext(ctx)
	<-ctx.Done()
	if err := context.Cause(ctx); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

// serveNext answers the request that it reads, so that a short one waits for no other thread to wake.
func (s *server) serveNext(ctx context.Context) {
	number, request, err, broken := readMessage(ctx, s.in)
	if broken != nil {
		s.ended(broken)
		return
	}
	go s.serveNext(ctx)
	for _, key := range array[string](request, "forget") {
		s.models.Delete(key)
	}
	var notes []string
	var reply message
	if err == nil {
		reply, err = s.answer(resource.With(ctx, resource.Options{
			Threads: int(request.number("threads")), Memory: int64(request.number("memory")),
			Note: func(note string) { notes = append(notes, note) },
		}), request)
	}
	if err != nil {
		reply = message{"error": []string{kindOf(err), err.Error()}}
	}
	if notes != nil {
		reply["notes"] = notes
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	if err := writeMessage(s.out, number, reply); err != nil {
		s.ended(err)
	}
}

func (s *server) answer(ctx context.Context, request message) (message, error) {
	do, key := request.text("do"), request.text("key")
	switch do {
	case "train":
		m, reply, err := train(ctx, request)
		if err == nil {
			s.models.Store(key, m)
		}
		return reply, err
	case "cross":
		return cross(ctx, request)
	case "run":
		json, text, err := s.command(ctx, array[string](request, "arguments"), bytes.NewReader(array[byte](request, "stdin")))
		return message{"json": json, "text": text}, err
	}
	use := uses[do]
	if use == nil {
		return nil, fmt.Errorf("there is no request %q", do)
	}
	if file, sent := request["model"].([]byte); sent {
		m, err := model.Read(bytes.NewReader(file))
		if err != nil {
			return nil, err
		}
		s.models.Store(key, m)
	}
	m, known := s.models.Load(key)
	if !known {
		return message{"unknown": true}, nil
	}
	return use(ctx, m.(*model.Model), request)
}

// kindOf tells the parent which exception and which advice fit an error.
func kindOf(err error) string {
	unsolved, _ := errors.AsType[*solve.ConvergenceError](err)
	unbound, _ := errors.AsType[*lang.ParameterError](err)
	unread, _ := errors.AsType[*data.InputError](err)
	switch {
	case unread != nil && slices.Contains(unread.Options, "Missing"):
		return "missing"
	case is[*resource.MemoryError](err):
		return "memory"
	case is[*check.IndefiniteError](err), unsolved != nil && unsolved.Indefinite:
		return "indefinite"
	case is[*machines.ConvergenceError](err), unsolved != nil:
		return "convergence"
	case unbound != nil && unbound.Near == "":
		return "parameter"
	}
	return "input"
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}
