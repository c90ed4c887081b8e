package parallel

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
)

func TestNestedLoopsRunEachTaskOnceAndReturnTheirThreads(t *testing.T) {
	for _, threads := range []int{1, 2, 8} {
		ctx := Limit(t.Context(), threads)
		var counts [40 * 50]atomic.Int32
		err := For(ctx, 40, func(i int) error {
			return For(ctx, 50, func(j int) error {
				counts[50*i+j].Add(1)
				return nil
			})
		})
		for i := range counts {
			if n := counts[i].Load(); n != 1 || err != nil {
				t.Fatalf("task %d ran %d times: %v", i, n, err)
			}
		}
		if b := ctx.Value(budgetKey{}).(*budget); int(b.idle.Load()) != b.threads-1 {
			t.Errorf("%d of %d threads are idle afterwards", b.idle.Load(), b.threads)
		}
	}
}

func TestLoopStopsAtTheLowestFailure(t *testing.T) {
	err := For(t.Context(), 1e9, func(i int) error {
		if i >= 100 {
			return fmt.Errorf("task %d", i)
		}
		return nil
	})
	if err == nil || err.Error() != "task 100" {
		t.Errorf("got %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if err := For(ctx, 1e9, func(int) error { cancel(); return nil }); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
