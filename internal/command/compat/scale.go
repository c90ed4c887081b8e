package compat

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/mercer-kernels/mercer/model/svmfile"
)

const scaleUsage = `Usage: svm-scale [options] data_filename
options:
-l lower : where each feature's least value goes; default -1
-u upper : where its greatest goes; default 1
-y lower upper : also scale the labels
-s file : save the ranges
-r file : use saved ranges
`

func scale(ctx context.Context, env *Env, args []string) error {
	r := &svmfile.Ranges{To: svmfile.Interval{Low: -1, High: 1}}
	var save, restore string
	files, err := parseOptions(args, 1, 1, func(option string) []any {
		r.ScalesTarget = r.ScalesTarget || option == "-y"
		return map[string][]any{"-l": {&r.To.Low}, "-u": {&r.To.High}, "-y": {&r.TargetTo.Low, &r.TargetTo.High}, "-s": {&save}, "-r": {&restore}}[option]
	})
	switch {
	case err != nil:
		return err
	case r.To.Low >= r.To.High || r.ScalesTarget && r.TargetTo.Low >= r.TargetTo.High:
		return message("inconsistent lower/upper specification")
	case save != "" && restore != "":
		return message("cannot use -r and -s simultaneously")
	}
	in, err := open(files[0], "file")
	if err != nil {
		return err
	}
	defer in.file.Close()
	x, y, err := in.all(ctx)
	if err != nil {
		return err
	}
	r.Features, r.Target = svmfile.Measure(x), svmfile.Interval{Low: slices.Min(y), High: slices.Max(y)}
	if restore != "" {
		err = restoreRanges(env, r, restore, files[0])
	} else if save != "" {
		var write WriteFunc
		if write, err = env.Create(save, files[0]); err == nil {
			err = write(r.Write)
		}
	}
	if err != nil {
		return err
	}
	written, err := r.Scale(ctx, env.Stdout, x, y)
	if read := in.entries; err == nil && written > read {
		env.warnf("original #nonzeros %d\n       > new      #nonzeros %d\nWith -l 0, sparse features that are never negative stay sparse", read, written)
	}
	return err
}

// restoreRanges replaces the measured ranges by those in a file.
func restoreRanges(env *Env, r *svmfile.Ranges, path, dataPath string) error {
	file, err := os.ReadFile(path)
	if err != nil {
		return cannotOpen("file", path)
	}
	saved, err := svmfile.ParseRanges(file)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	for _, f := range r.Features {
		if _, known := slices.BinarySearchFunc(saved.Features, f, func(a, b svmfile.Feature) int { return cmp.Compare(a.Index, b.Index) }); !known {
			env.warnf("feature index %d appeared in file %s was not seen in the scaling factor file %s. The feature is scaled to 0.", f.Index, dataPath, path)
		}
	}
	if r.To, r.Features = saved.To, saved.Features; saved.ScalesTarget {
		*r = *saved
	}
	return nil
}
