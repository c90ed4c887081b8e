package worker

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"testing"
)

// A parent talks to a worker in this process, with the worker's own encoding.
type parent struct {
	*testing.T
	requests *io.PipeWriter
	replies  *bufio.Reader
	ended    chan error
}

func start(t *testing.T, command Command) *parent {
	in, requests := io.Pipe()
	replies, out := io.Pipe()
	p := &parent{t, requests, bufio.NewReader(replies), make(chan error, 1)}
	go func() { p.ended <- Serve(t.Context(), in, out, command) }()
	t.Cleanup(func() { requests.Close(); replies.Close() })
	return p
}

func (p *parent) send(number uint64, request message) {
	p.Helper()
	if err := writeMessage(bufio.NewWriter(p.requests), number, request); err != nil {
		p.Fatal(err)
	}
}

func (p *parent) ask(request message) message {
	p.Helper()
	p.send(7, request)
	number, reply, refused, err := readMessage(p.Context(), p.replies)
	if err := errors.Join(refused, err); err != nil || number != 7 {
		p.Fatalf("reply %d: %v", number, err)
	}
	return reply
}

func TestAModelIsTrainedForgottenAndSentAgain(t *testing.T) {
	p := start(t, nil)
	// Two points at distance 2 have the coefficients ∓1/2, and the decision value x.
	trained := p.ask(message{
		"do": "train", "key": "a", "method": "svc", "kernel": "linear",
		"x": []float64{1, -1}, "columns": 1, "y": []float64{1, 0}, "labels": []string{"west", "east"},
	})
	if !slices.Equal(array[string](trained, "labels"), []string{"west", "east"}) || !slices.Equal(array[int32](trained, "support"), []int32{1, 0}) ||
		!slices.Equal(array[float64](trained, "dual"), []float64{-0.5, 0.5}) {
		t.Fatalf("got %v", trained)
	}
	question := message{"do": "predict", "key": "a", "x": []float64{3}, "columns": 1, "decision": true, "forget": "a"}
	if reply := p.ask(question); !reply.flag("unknown") {
		t.Errorf("a forgotten model answers %v", reply)
	}
	question["model"] = trained["model"]
	if reply := p.ask(question); !(math.Abs(reply.number("values")-3) < 1e-9) {
		t.Errorf("got %v", reply)
	}
	question["memory"] = 1
	if reply := p.ask(question); reply.text("error") != "memory" {
		t.Errorf("a budget of one byte gives %v", reply)
	}
}

func TestALongRequestHoldsUpNeitherOthersNorTheEnd(t *testing.T) {
	p := start(t, func(ctx context.Context, _ []string, _ io.Reader) (string, string, error) {
		<-ctx.Done()
		return "", "", ctx.Err()
	})
	p.send(1, message{"do": "run"})
	if reply := p.ask(message{"do": "nothing"}); reply.text("error") != "input" {
		t.Errorf("got %v", reply)
	}
	p.requests.Close()
	if err := <-p.ended; err != nil {
		t.Error(err)
	}
}

func TestOtherInputEndsTheWorker(t *testing.T) {
	if err := Serve(t.Context(), bytes.NewReader(bytes.Repeat([]byte("text "), 20_000)), io.Discard, nil); err == nil {
		t.Error("text is taken for a request")
	}
}
