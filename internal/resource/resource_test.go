package resource_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/resource"
)

func ExampleWith() {
	ctx := resource.With(context.Background(), resource.Options{Threads: 4, Memory: 100e6})
	fmt.Println(resource.Take(ctx, "a large matrix", 799_500_000))
	// Output: a large matrix needs about 800 MB, which is over the budget of 100 MB
}

func TestTakingDebitsAndReleasingCredits(t *testing.T) {
	root := resource.With(t.Context(), resource.Options{Memory: 100})
	outer, releaseOuter := resource.Scope(root)
	inner, releaseInner := resource.Scope(resource.With(outer, resource.Options{Memory: 1000}))
	if err := errors.Join(resource.Take(outer, "rows", 30), resource.Take(inner, "cache", 50), resource.Take(root, "check", 20)); err != nil {
		t.Fatal(err)
	}
	refusal, _ := errors.AsType[*resource.MemoryError](resource.Take(inner, "factor", 21))
	if want := (resource.MemoryError{Job: "factor", Need: 101, Budget: 100}); refusal == nil || *refusal != want {
		t.Errorf("got %+v, want %+v", refusal, want)
	}
	spare := []int64{resource.Spare(root)}
	for _, release := range []func(){releaseInner, releaseInner, releaseOuter} {
		release()
		spare = append(spare, resource.Spare(root))
	}
	if want := []int64{20, 70, 70, 100}; !slices.Equal(spare, want) {
		t.Errorf("spare bytes %v, want %v", spare, want)
	}
}

func TestTheSmallerThreadLimitHolds(t *testing.T) {
	for _, limits := range [][2]int{{1, 8}, {8, 1}, {1, 0}, {0, 1}} {
		ctx := resource.With(resource.With(t.Context(), resource.Options{Threads: limits[0]}), resource.Options{Threads: limits[1]})
		var order []int // unguarded, so a second thread shows as disorder or as a race
		err := parallel.For(ctx, 10000, func(i int) error {
			order = append(order, i)
			return nil
		})
		if err != nil || parallel.Threads(ctx) != 1 || len(order) != 10000 || !slices.IsSorted(order) {
			t.Errorf("limits %v: %d threads ran %d tasks, error %v", limits, parallel.Threads(ctx), len(order), err)
		}
	}
}

func TestStagesAndQuietTrials(t *testing.T) {
	var heard []string
	ctx := resource.With(t.Context(), resource.Options{
		Progress: func(done float64) { heard = append(heard, fmt.Sprint(done)) },
		Note:     func(note string) { heard = append(heard, note) },
	})
	for _, ctx := range []context.Context{resource.Stage(resource.Stage(ctx, 0.5, 1), 0, 0.5), resource.Quiet(ctx)} {
		resource.Report(ctx, 0.5)
		resource.Notef(ctx, "%d rows", 3)
	}
	if want := []string{"0.625", "3 rows"}; !slices.Equal(heard, want) {
		t.Errorf("heard %q, want %q", heard, want)
	}
}
