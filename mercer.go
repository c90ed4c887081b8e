// Package mercer trains, tunes and scores kernel models, and makes the choices that the command line makes.
//
// [Train] takes a file or rows, chooses a method from the target unless it is given one, and returns a
// [model.Model]. [Tune] also searches for the kernel's parameters. [Score] and [Predict] apply a model to
// a file of any size. Threads, memory, progress and notes come from the context: see package resource.
//
// A program that only loads a model and predicts needs package model alone, which links no file readers.
package mercer

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/mercer-kernels/mercer/internal/formula/lang"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/model"
	"github.com/mercer-kernels/mercer/tune"
)

// A Result is a trained model, with what was found on the way to it.
type Result struct {
	*model.Model
	// HeldOut is the cross-validated score, from [Tune], from [Auto], or if [Options.Folds] asked for one.
	HeldOut *tune.Score
	// Search has every cell that [Tune] tried.
	Search *tune.Result
	// Took is the time of the fit or the search, without reading the data.
	Took time.Duration
}

// readingShare is the part of a call's progress that reading stands for.
const readingShare = 0.1

// Train fits a model. A method with a basis reads a large file in batches, and never holds all of it.
func Train(ctx context.Context, d Data, opts Options) (*Result, error) {
	opts.mayLearnKernel = opts.leavesAllOpen()
	lang.Narrow(&d.opts.ReadOptions, opts.Kernel)
	j, err := newJob(resource.Stage(ctx, 0, readingShare), d, opts, opts.Folds == 0 && !isPrecomputed(opts.Kernel))
	if err != nil {
		return nil, err
	}
	defer j.close()
	validates := j.Method != Auto // which scores itself
	if validates && opts.Metric != "" && opts.Folds == 0 {
		return nil, ErrNoFolds
	}
	ctx, release := resource.Scope(ctx)
	defer release()
	matrix, err := j.takeMatrix(ctx, j.Kernel)
	if err != nil {
		return nil, err
	}
	result, fitFrom := &Result{}, readingShare
	if validates && opts.Folds != 0 {
		fitFrom = 1 - (1-readingShare)/float64(opts.Folds)
		learner, err := j.learner()
		if err != nil {
			return nil, err
		}
		score, err := tune.Validate(resource.Stage(ctx, readingShare, fitFrom), learner, j.Kernel, j.Rows, j.Target, j.validation())
		if err != nil {
			return nil, j.onAllRows(ctx, err)
		}
		result.HeldOut = &score
	}
	start := time.Now()
	if result.Model, err = j.method.fit(resource.Stage(ctx, fitFrom, 1), j); err != nil {
		return nil, j.onAllRows(ctx, err)
	}
	if result.Model, err = j.calibrated(ctx, result.Model); err != nil {
		return nil, err
	}
	result.Took, result.HeldOut = time.Since(start), cmp.Or(result.HeldOut, ownScore(result.Model))
	result.Model, err = onValues(result.Model, matrix)
	return result, err
}

// Tune cross-validates each cell of a space, and fits the best to all rows.
// A space without kernels has that of the options.
func Tune(ctx context.Context, d Data, space tune.Space, opts Options) (*Result, error) {
	if opts.Method == Auto {
		return nil, errors.New("auto learns its kernel as it trains, and leaves nothing to search")
	}
	if opts.Kernel != nil {
		if len(space.Kernels) > 0 {
			return nil, errors.New("both the space and the options have a kernel: leave out one")
		}
		space.Kernels = append(space.Kernels, opts.Kernel)
	}
	lang.Narrow(&d.opts.ReadOptions, space.Kernels...)
	j, err := newJob(resource.Stage(ctx, 0, readingShare), d, opts, false)
	if err != nil {
		return nil, err
	}
	defer j.close()
	ctx, release := resource.Scope(ctx)
	defer release()
	matrix, err := j.takeMatrix(ctx, space.Kernels...)
	if err != nil {
		return nil, err
	}
	if matrix != nil {
		space.Kernels = []*kernel.Kernel{j.Kernel}
	}
	start := time.Now()
	learner, err := j.learner()
	if err != nil {
		return nil, err
	}
	search, err := tune.Search(resource.Stage(ctx, readingShare, 1), learner, space, j.Rows, j.Target, j.validation())
	if err != nil {
		return nil, j.onAllRows(ctx, err)
	}
	j.Kernel = search.Best.Kernel
	if search.Model, err = j.calibrated(ctx, search.Model); err != nil {
		return nil, err
	}
	if search.Model, err = onValues(search.Model, matrix); err != nil {
		return nil, err
	}
	return &Result{search.Model, &search.Best.Score, search, time.Since(start)}, nil
}
