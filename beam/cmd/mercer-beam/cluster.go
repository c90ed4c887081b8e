package main

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/x/beamx"

	"github.com/mercer-kernels/mercer/beam/mercerbeam"
	"github.com/mercer-kernels/mercer/internal/command/cli"
	"github.com/mercer-kernels/mercer/model"
)

// A cluster runs each job as a pipeline, on the runner that Beam's flags name.
type cluster struct{}

func (cluster) Match(ctx context.Context, patterns []string) ([]string, error) {
	return mercerbeam.Match(ctx, patterns...)
}

func (cluster) Train(ctx context.Context, job cli.ClusterTraining) (*model.Model, error) {
	p, s := beam.NewPipelineWithRoot()
	opts := mercerbeam.FitOptions{Read: job.Read, Ridge: job.Ridge, Regress: job.Regress, BasisFile: job.BasisFile}
	opts.Threads, opts.Memory = job.Threads, job.Memory
	fitted, err := mercerbeam.FitRidge(ctx, s, job.Kernel, job.Files, opts)
	if err != nil {
		return nil, err
	}
	mercerbeam.Save(s, fitted, job.Output)
	if err := run(ctx, p, job.Output); err != nil {
		return nil, err
	}
	return mercerbeam.ReadModel(ctx, job.Output)
}

func (cluster) Predict(ctx context.Context, job cli.ClusterPrediction) error {
	m, err := mercerbeam.ReadModel(ctx, job.Model)
	if err == nil {
		err = m.Check(job.Options)
	}
	if err != nil {
		return err
	}
	p, s := beam.NewPipelineWithRoot()
	opts := mercerbeam.ScoreOptions{Read: job.Read, Predict: job.Options, Limits: mercerbeam.Limits{Threads: job.Threads, Memory: job.Memory}}
	scores, err := mercerbeam.Score(s, mercerbeam.Load(s, job.Model), job.Files, opts)
	if err == nil {
		err = mercerbeam.WriteCSV(ctx, s, scores, job.Folder)
	}
	if err != nil {
		return err
	}
	return run(ctx, p, strings.TrimSuffix(job.Folder, "/")+"/"+mercerbeam.Marker)
}

// run waits for a pipeline, and makes sure that it wrote its last file: Beam gives no error for a job that was cancelled.
func run(ctx context.Context, p *beam.Pipeline, last string) error {
	for _, name := range []string{"async", "execute_async"} {
		if beamFlag(name) == "true" {
			return fmt.Errorf("the command reports on a finished job: leave out --%s", name)
		}
	}
	if err := chooseWorker(runtime.GOOS + "/" + runtime.GOARCH); err != nil {
		return err
	}
	fs, err := filesystem.New(ctx, last)
	if err != nil {
		return err
	}
	defer fs.Close()
	before := modified(ctx, fs, last)
	if err := beamx.Run(ctx, p); err != nil {
		return cause(err)
	}
	if modified(ctx, fs, last).Equal(before) {
		return errors.New("the job ended, but " + last + " was not written: it was cancelled, or its workers do not share that path")
	}
	return nil
}

// modified returns the zero time for a file that is not there.
func modified(ctx context.Context, fs filesystem.Interface, path string) (at time.Time) {
	if clock, ok := fs.(filesystem.LastModifiedGetter); ok {
		at, _ = clock.LastModified(ctx, path)
	}
	return at
}
