package effort

import "testing"

func TestTheTightestLimitEndsOnlyTheInnermostTask(t *testing.T) {
	ctx, steps := Metered(t.Context()), 0
	endless := func() bool {
		for {
			Spend(ctx, 10)
			steps++
		}
	}
	finished := Within(ctx, 100, func() bool { return !Within(ctx, 35, endless) && steps == 3 && !Within(ctx, 1e9, endless) })
	if !finished || steps != 10 {
		t.Errorf("finished: %v, after %d steps, want 10", finished, steps)
	}
}
