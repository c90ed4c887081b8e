package model

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/resource"
)

const (
	// batchValues bounds the outputs that a classifier holds at once when they are not asked for.
	batchValues = 1 << 20
	// leastBatch rows fill two tiles of kernel values.
	leastBatch = 12
)

// Options adjust [Model.Predict]. The zero value is ready to use.
type Options struct {
	// Decision keeps a classifier's outputs, of which there can be one for each pair of classes.
	Decision bool
	// Probability asks for the probability of each class, and makes the likeliest the prediction.
	// It needs a calibrated classifier.
	Probability bool
	// Evidence adds what scores need, and changes no prediction: any probabilities that the model has,
	// and with two classes the decision values, which may then be rounded as in float32.
	Evidence bool
	// Std asks a Gaussian process for the standard deviation of the function. Interval, if not 0, asks for
	// bounds that hold a new observation with that probability. [Model.Check] tells whether a model has them.
	Std      bool
	Interval float64
}

// Predictions hold a model's results for some rows.
type Predictions struct {
	// Labels has each row's label, and Class its position in [Model.Classes].
	// Both are nil for a model that predicts numbers.
	Labels []string
	Class  []int
	// Values has [Model.Outputs] numbers for each row, one row after another: the predictions
	// themselves, or a classifier's decision values if [Options.Decision] asked for them.
	Values []float64
	// Probabilities has one for each of [Model.Classes] for each row, if [Options.Probability] asked for them.
	Probabilities []float64
	// Std, Lower and Upper have one for each row, if [Options.Std] or [Options.Interval] asked for them.
	Std, Lower, Upper []float64
}

// A Prediction is a model's result for one row.
type Prediction struct {
	Label string // empty for a model that predicts numbers
	Class int    // the label's position in [Model.Classes]
	// Value is the first output: the number predicted, or with two classes the decision value,
	// which is positive for the later.
	Value float64
}

// evaluator prepares the points at the first prediction, so a model that is only saved never pays for it.
func (m *Model) evaluator(ctx context.Context) (expansion, error) {
	return m.expansion.Get(func() (e expansion, err error) {
		p := m.parts()
		switch {
		case p.Neighbours.Predicts():
			e, err = m.nearest(ctx)
		case p.Features != nil:
			e, err = newFeatureSums(ctx, p)
		default:
			e, err = gram.NewExpansion(ctx, p.Kernel, p.Points, len(p.Bias), p.Terms, p.Precision)
		}
		if p.Trend != nil {
			e = trended{e, p.Trend}
		}
		return e, err
	})
}

// Predict evaluates the model on unscaled rows, whose columns it matches as [data.Schema.Apply] does.
// A row's result depends neither on the other rows nor on the context's threads and memory.
func (m *Model) Predict(ctx context.Context, x *data.Rows, opts Options) (*Predictions, error) {
	if err := m.Check(opts); err != nil {
		return nil, err
	}
	if x == nil {
		return nil, errors.New("the rows are nil")
	}
	ctx, release := resource.Scope(ctx)
	defer release()
	if err := resource.Take(ctx, "predicting with this model", m.parts().Bytes()); err != nil {
		return nil, err
	}
	x, err := m.parts().Schema.Apply(x)
	if err != nil {
		return nil, err
	}
	expansion, err := m.evaluator(ctx)
	if err != nil {
		return nil, err
	}
	if exact, probable, keep := m.wants(opts); !exact && !probable {
		if s := m.screenFor(ctx, expansion, x.Len(), keep); s != nil {
			// After an error the rows start again, as float32 may have overflowed, and so that it has the row's own number.
			if result, err := m.predictScreened(ctx, s, expansion, x, opts, keep); err == nil {
				return result, nil
			}
		}
	}
	return m.predict(ctx, expansion, x, opts)
}

// wants reports whether the options need exact outputs, need probabilities, and keep the outputs.
func (m *Model) wants(opts Options) (exact, probable, keep bool) {
	p := m.parts()
	exact = opts.Decision || p.Readout == fitted.Values
	return exact, opts.Probability || opts.Evidence && p.HasProbabilities(), exact || opts.Evidence && len(p.Classes) == 2
}

// predict evaluates every output for scaled rows.
func (m *Model) predict(ctx context.Context, expansion expansion, x *data.Rows, opts Options) (*Predictions, error) {
	var spread []float64
	if p := m.parts(); p.Neighbours.Predicts() && p.Variance != nil && (opts.Std || opts.Interval > 0) {
		expansion = withVariances{expansion, m, &spread}
		if p.Trend != nil {
			expansion = trended{expansion, p.Trend}
		}
	}
	result, outputs, batch := &Predictions{}, m.Outputs(), x.Len()
	_, probable, keep := m.wants(opts)
	if !keep {
		batch = min(batch, max(leastBatch, batchValues/max(1, outputs)))
		if spare := resource.Spare(ctx) / 4; 8*int64(batch)*int64(outputs) > spare {
			batch = min(batch, 1+int(spare/8/int64(outputs)))
		}
	}
	numbers := int64(batch) * int64(outputs)
	if probable {
		numbers += int64(x.Len()) * int64(len(m.parts().Classes))
	}
	if err := resource.Take(ctx, "predicting these rows", 8*numbers); err != nil {
		return nil, err
	}
	values := make([]float64, batch*outputs)
	if keep {
		result.Values = values
	}
	if m.parts().Readout != fitted.Values {
		result.Labels, result.Class = make([]string, x.Len()), make([]int, x.Len())
	}
	if probable {
		result.Probabilities = make([]float64, x.Len()*len(m.parts().Classes))
	}
	for first := 0; first < x.Len(); first += batch {
		rows := x.Slice(first, min(first+batch, x.Len()))
		err := expansion.Evaluate(ctx, values, rows)
		if undefined, ok := errors.AsType[*gram.UndefinedError](err); ok {
			undefined.Row += first
		}
		var variances []float64
		if err == nil && probable && m.parts().Latent != nil {
			variances, err = m.latentVariances(ctx, rows)
		}
		if err == nil {
			err = m.readOutRows(ctx, result, values, variances, first, rows.Len(), opts.Probability)
		}
		if err != nil {
			return nil, err
		}
	}
	if err := m.addSpread(ctx, result, x, spread, opts); err != nil {
		return nil, err
	}
	return result, nil
}

// readOutRows completes the results for count rows from first on, whose sums are in values. It spoils any latent variances.
func (m *Model) readOutRows(ctx context.Context, result *Predictions, values, variances []float64, first, count int, likeliest bool) error {
	outputs := m.Outputs()
	return parallel.Ranges(ctx, count, 1+(1<<16)/(1+outputs), func(from, to int) error {
		votes, calibrator := make([]int, len(m.parts().Classes)), calibrator{Calibration: m.parts().Calibration, largest: m.parts().Readout == fitted.Largest}
		for i := from; i < to; i++ {
			p, err := m.readOut(values[i*outputs:][:outputs], votes)
			if err != nil {
				return fmt.Errorf("row %d: %w", first+i+1, err)
			}
			if result.Probabilities != nil {
				logits := values[i*outputs:][:outputs]
				if variances != nil {
					logits = moderate(logits, variances[i*outputs:][:outputs])
				}
				class := calibrator.fill(result.Probabilities[(first+i)*len(votes):][:len(votes)], logits, p.Class)
				if likeliest {
					p.Class, p.Label = class, m.parts().Classes[class]
				}
			}
			if result.Class != nil {
				result.Labels[first+i], result.Class[first+i] = p.Label, p.Class
			}
		}
		return nil
	})
}

var errOverflow = errors.New("the prediction overflows: the row lies far outside the training data")

// readOut adds the bias to one row's sums, and turns them into its prediction.
func (m *Model) readOut(outputs []float64, votes []int) (Prediction, error) {
	var p Prediction
	for o, b := range m.parts().Bias {
		outputs[o] += b
	}
	if link := m.parts().Link; link != nil {
		link.Apply(outputs)
	}
	if !fitted.AllFinite(outputs) {
		return p, errOverflow
	}
	if len(outputs) > 0 {
		p.Value = outputs[0]
	}
	switch m.parts().Readout {
	case fitted.Values:
		return p, nil
	case fitted.Inlier:
		if p.Value > 0 {
			p.Class = 1
		}
	case fitted.Largest:
		p.Class = slices.Index(outputs, slices.Max(outputs))
	case fitted.Votes:
		clear(votes)
		for a := range votes {
			for b := a + 1; b < len(votes); b++ {
				winner := b
				if outputs[0] < 0 {
					winner = a
				}
				votes[winner]++
				outputs = outputs[1:]
			}
		}
		p.Class = slices.Index(votes, slices.Max(votes))
	}
	p.Label = m.parts().Classes[p.Class]
	return p, nil
}

type rowScratch struct {
	row     dataset.Scratch
	outputs []float64
	votes   []int
}

// PredictRow is [Model.Predict] for one row, whose columns are in the order of training.
// It runs on the caller's goroutine and, after its first call, allocates nothing.
func (m *Model) PredictRow(x []float64) (Prediction, error) {
	return m.predictOne(func(s *dataset.Scratch) (dataset.Row, error) {
		return dataset.SchemaOf(m.parts().Schema).ApplyRow(x, s)
	})
}

// PredictSparse is [Model.PredictRow] for a sparse row.
func (m *Model) PredictSparse(x data.SparseRow) (Prediction, error) {
	return m.predictOne(func(s *dataset.Scratch) (dataset.Row, error) {
		return dataset.SchemaOf(m.parts().Schema).ApplySparse(x, s)
	})
}

func (m *Model) predictOne(scaled func(*dataset.Scratch) (dataset.Row, error)) (Prediction, error) {
	expansion, err := m.evaluator(context.Background())
	if err != nil {
		return Prediction{}, err
	}
	s, _ := m.scratch.Get().(*rowScratch)
	if s == nil {
		s = &rowScratch{outputs: make([]float64, m.Outputs()), votes: make([]int, len(m.parts().Classes))}
	}
	defer m.scratch.Put(s)
	row, err := scaled(&s.row)
	if err == nil {
		err = expansion.EvaluateRow(s.outputs, data.Row(row))
	}
	if err != nil {
		return Prediction{}, err
	}
	return m.readOut(s.outputs, s.votes)
}
