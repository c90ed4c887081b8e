package parallel

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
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

// Helpers pass from one caller's loops to another's, after pauses on either side of their patience.
func TestLoopsOfManyCallersShareTheLingeringHelpers(t *testing.T) {
	const patience = 500 * time.Microsecond
	ctx := Limit(t.Context(), 0)
	crew := &ctx.Value(budgetKey{}).(*budget).crew
	var callers sync.WaitGroup
	for caller := range 6 {
		callers.Go(func() {
			for round := range 100 {
				var sum atomic.Int64
				err := For(ctx, 9, func(i int) error {
					sum.Add(int64(i))
					return nil
				})
				if sum.Load() != 36 || err != nil {
					t.Errorf("a loop summed to %d: %v", sum.Load(), err)
				}
				time.Sleep(patience * time.Duration((caller+round)%4) / 2)
			}
		})
	}
	callers.Wait()
	for deadline := time.Now().Add(time.Minute); crew.lingering.Load() != 0 || len(crew.promised) != 0; time.Sleep(patience) {
		if time.Now().After(deadline) {
			t.Fatalf("%d helpers linger for ever, and %d loops wait for one", crew.lingering.Load(), len(crew.promised))
		}
	}
}

func TestLoopsEndWhereTheClockStandsStill(t *testing.T) {
	for range 5 {
		synctest.Test(t, func(t *testing.T) {
			var sum atomic.Int64
			err := For(t.Context(), 4, func(i int) error {
				time.Sleep(time.Hour)
				sum.Add(int64(i))
				return nil
			})
			if sum.Load() != 6 || err != nil {
				t.Errorf("the loop summed to %d: %v", sum.Load(), err)
			}
		})
	}
}
