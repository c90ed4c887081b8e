// Package explain shows what any model has learned: which columns matter, what each does to the
// prediction, and how the predictions compare with the truth.
//
// [Model] studies a model on some rows, which are best held out from its training. [Slice] evaluates
// it on a grid over one or two columns. The file docs/explain.md describes the methods.
package explain

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/fit/scoring"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/metrics"
	"github.com/mercer-kernels/mercer/model"
)

// Options adjust [Model]. The zero value is ready to use.
type Options struct {
	// Effects names the columns whose effects are wanted. By default they are the six most important.
	Effects []string
	// Rows is the most rows that are drawn from the set. By default it is 2,000, or fewer beyond 100 columns.
	Rows int
	Seed uint64 // of that draw and of the shuffles
}

// A Report explains a model on a sample of rows.
type Report struct {
	Rows int `json:"rows"`
	// Loss is "rmse", "log_loss", or "error_rate" for a classifier without probabilities. Where
	// there is no target to compare with, it is "change": the root mean square by which the responses move.
	Loss     string  `json:"loss"`
	Baseline float64 `json:"baseline"` // the loss with nothing shuffled

	// Importance is the loss that shuffling a column adds, and ImportanceError its standard error over the shuffles.
	Importance      map[string]float64 `json:"importance"`
	ImportanceError map[string]float64 `json:"importance_error"`
	Ranking         []string           `json:"ranking"` // the columns, the most important first

	// Effects are partial dependences: the mean response, were a column to have one value in every row.
	Effects []Surface `json:"effects"`

	// Residuals has each row's prediction as X, and its target less that as Y.
	Residuals *Series `json:"residuals,omitempty"`
	// ROC has the share of a class that is found as Y, against the share of other rows that are taken for it.
	ROC []Series `json:"roc,omitempty"`
	// Calibration has, for groups of rows, the mean probability as X and the share for which it came true as Y.
	// The probability is that of the second of two classes, and otherwise of the predicted class.
	Calibration *Series `json:"calibration,omitempty"`
}

// A Series is a named list of numbers, or of points.
type Series struct {
	Name string    `json:"name"`
	X    []float64 `json:"x,omitempty"`
	Y    []float64 `json:"y"`
}

// The limits on work. The shuffles of all columns together take about mostPredictions.
const (
	mostPredictions           = 600_000
	mostFields                = 1000
	usualRows, leastRows      = 2000, 200
	leastRepeats, mostRepeats = 3, 10
	usualEffects              = 6
)

// A study holds a model and a sample of rows.
type study struct {
	*table
	reader
	m         *model.Model
	x         *data.Rows
	loss      metrics.Metric // "" without a target
	truth     []float64      // a quantity, or the position of a class
	responses [][]float64    // of the rows as they are, by response
	predicted []int          // classes
}

// Model explains a model on a set of unscaled rows. A file should be read with the model's schema.
// If some rows have a target that the model can be scored on, only those are used.
func Model(ctx context.Context, m *model.Model, set *data.Set, opts Options) (*Report, error) {
	switch {
	case m == nil || set == nil || set.Rows == nil:
		return nil, errors.New("the model or the rows are nil")
	case set.Target.Len() != 0 && set.Target.Len() != set.Rows.Len():
		return nil, errors.New("the rows and their targets differ in number")
	}
	s := &study{table: newTable(dataset.RowsOf(set.Rows).Layout(), set.Rows.Columns(), set.Rows.IsSparse()), reader: readerOf(m), m: m}
	rng := rand.New(rand.NewPCG(opts.Seed, 1))
	s.draw(rng, set, cmp.Or(opts.Rows, min(usualRows, max(leastRows, mostPredictions/(leastRepeats*max(1, len(s.fields)))))))
	if s.x.Len() < 2 {
		return nil, errors.New("shuffling a column needs at least two rows")
	}
	if m.Summary().Precomputed {
		resource.Notef(ctx, "the rows are kernel values, so they have no columns to explain")
		s.fields = nil
	}
	var wanted []int
	for _, name := range opts.Effects {
		at, err := s.find(name)
		if err != nil {
			return nil, err
		}
		wanted = append(wanted, at)
	}
	r := &Report{Rows: s.x.Len(), Importance: map[string]float64{}, ImportanceError: map[string]float64{}, Effects: []Surface{}}
	if err := s.diagnose(ctx, r); err != nil {
		return nil, err
	}
	ranking, err := s.rank(resource.Stage(ctx, 0, 0.9), rng, r)
	if err != nil {
		return nil, err
	}
	if wanted == nil {
		wanted = ranking[:min(usualEffects, len(ranking))]
	}
	for _, at := range wanted {
		effect, err := s.effect(ctx, at)
		if err != nil {
			return nil, err
		}
		r.Effects = append(r.Effects, effect)
	}
	return r, nil
}

// draw takes a sample in random order, and settles the loss.
func (s *study) draw(rng *rand.Rand, set *data.Set, most int) {
	order, classes := rng.Perm(set.Rows.Len()), s.m.Classes()
	var rows []int
	known := scoring.NewTally(classes)
	hasTarget := set.Target.Len() > 0 && s.m.Summary().Method != "pca" && (classes != nil || s.m.Outputs() == 1)
	for i := 0; hasTarget && i < len(order) && len(rows) < most; i++ {
		truth, ok := set.Target.Value(order[i])
		if classes != nil {
			class := known.Class(set.Target.Label(order[i]))
			truth, ok = float64(class), class < len(classes)
		}
		if ok {
			rows, s.truth = append(rows, order[i]), append(s.truth, truth)
		}
	}
	switch {
	case len(rows) < 2:
		rows, s.truth = order[:max(0, min(most, len(order)))], nil
	case classes == nil:
		s.loss = metrics.RMSE
	case s.opts.Probability:
		s.loss = scoring.LogLoss
	default:
		s.loss = metrics.Accuracy
	}
	s.x = set.Rows.Select(rows)
}

// lossOf returns the loss when each row takes some fields from the row that order gives it.
func (s *study) lossOf(ctx context.Context, fields, order []int, use func(first int, p *model.Predictions)) (float64, error) {
	tally, classes := scoring.NewTally(s.m.Classes()), len(s.m.Classes())
	if s.loss == "" {
		tally = scoring.NewTally(nil)
	}
	row := func(i int) (cells, []cells) { return cellsOf(s.x, i), []cells{cellsOf(s.x, order[i])}[:len(fields)] }
	err := s.predict(ctx, s.m, s.opts, s.x.Len(), fields, row, func(first int, p *model.Predictions) {
		use(first, p)
		for i := range rowsIn(s.m, p) {
			switch s.loss {
			case metrics.RMSE:
				tally.AddValue(s.truth[first+i], p.Values[i], 1)
			case scoring.LogLoss:
				tally.AddProbabilities(int(s.truth[first+i]), p.Probabilities[i*classes:][:classes], 1)
			case metrics.Accuracy:
				tally.AddClass(int(s.truth[first+i]), p.Class[i], 1)
			default:
				for c, before := range s.responses {
					tally.AddValue(before[first+i], s.read(p, i, c), 1)
				}
			}
		}
	})
	loss, ok := tally.Score(cmp.Or(s.loss, metrics.RMSE))
	if err == nil && !ok {
		err = errors.New("the loss overflows")
	}
	if s.loss == metrics.Accuracy {
		loss = 1 - loss
	}
	return loss, err
}

// rank finds each field's importance, and returns the fields that vary, the most important first.
func (s *study) rank(ctx context.Context, rng *rand.Rand, r *Report) ([]int, error) {
	fields := s.varying(ctx)
	orders := make([][]int, min(max(mostPredictions/(s.x.Len()*max(1, len(fields))), leastRepeats), mostRepeats))
	for i := range orders {
		orders[i] = rng.Perm(s.x.Len()) // The fields share these, so that chance does not tell two like ones apart.
	}
	if len(s.fields) <= mostFields { // so that constant columns are listed too
		for _, f := range s.fields {
			r.Importance[f.name], r.ImportanceError[f.name] = 0, 0
		}
	}
	for done, at := range fields {
		added := make([]float64, len(orders))
		for i, order := range orders {
			loss, err := s.lossOf(ctx, []int{at}, order, func(int, *model.Predictions) {})
			if err != nil {
				return nil, err
			}
			added[i] = loss - r.Baseline
		}
		mean, deviation := stat.MeanStdDev(added, nil)
		r.Importance[s.fields[at].name], r.ImportanceError[s.fields[at].name] = mean, deviation/math.Sqrt(float64(len(added)))
		resource.Report(ctx, float64(done+1)/float64(len(fields)))
	}
	for _, f := range s.fields {
		if _, known := r.Importance[f.name]; known {
			r.Ranking = append(r.Ranking, f.name)
		}
	}
	slices.SortStableFunc(r.Ranking, func(a, b string) int { return cmp.Compare(r.Importance[b], r.Importance[a]) })
	slices.SortStableFunc(fields, func(a, b int) int { return cmp.Compare(r.Importance[s.fields[b].name], r.Importance[s.fields[a].name]) })
	return fields, nil
}

// varying lists the fields that a shuffle changes. Of too many, it keeps those that are most often not zero.
func (s *study) varying(ctx context.Context) (fields []int) {
	if s.fields == nil {
		return nil
	}
	first, varies, used := cellsOf(s.x, 0), make([]bool, len(s.fields)), make([]int, len(s.fields))
	for i := range s.x.Len() {
		row := cellsOf(s.x, i)
		for _, c := range []cells{first, row} {
			for k := range c.Value {
				varies[s.fieldOf[c.Column(k)]] = varies[s.fieldOf[c.Column(k)]] || row.at(c.Column(k)) != first.at(c.Column(k))
			}
		}
		for k, v := range row.Value {
			used[s.fieldOf[row.Column(k)]] += int(indicator(v != 0))
		}
		for _, column := range row.missing {
			varies[s.fieldOf[column]] = true
		}
	}
	for at := range s.fields {
		if varies[at] {
			fields = append(fields, at)
		}
	}
	if len(fields) > mostFields {
		resource.Notef(ctx, "of %d columns, the %d that are most often not zero are shuffled", len(fields), mostFields)
		slices.SortStableFunc(fields, func(a, b int) int { return used[b] - used[a] })
		fields = fields[:mostFields]
	}
	return fields
}

// effect averages the responses of some rows while one field takes the cells of one donor after another.
func (s *study) effect(ctx context.Context, at int) (Surface, error) {
	axis, donors := s.levels(s.fields[at])
	rows := min(s.x.Len(), leastRows)
	surface := newSurface(s.names, len(donors), axis)
	if len(donors) == 0 {
		return surface, nil
	}
	row := func(i int) (cells, []cells) { return cellsOf(s.x, i%rows), []cells{cellsOf(s.x, donors[i/rows])} }
	return surface, s.predict(ctx, s.m, s.opts, rows*len(donors), []int{at}, row, func(first int, p *model.Predictions) {
		for i := range rowsIn(s.m, p) {
			for c, response := range surface.Responses {
				response.Y[(first+i)/rows] += s.read(p, i, c) / float64(rows)
			}
		}
	})
}

// levels returns a field's commonest categories, or its values at even steps of rank, and a row that has each.
func (s *study) levels(f field) (axis Axis, donors []int) {
	const mostCategories, fewValues, mostValues = 20, 16, 41
	axis = Axis{Column: f.name, IsTime: f.kind == dataset.Time}
	if f.kind == dataset.Indicator {
		holders := map[int][]int{}
		for i := range s.x.Len() {
			row := s.x.Row(i)
			for k, v := range row.Value {
				if column := row.Column(k); v != 0 && s.fieldOf[column] == s.fieldOf[f.columns[0]] && s.layout.Columns[column].Kind == dataset.Indicator {
					holders[column] = append(holders[column], i)
				}
			}
		}
		columns := slices.DeleteFunc(slices.Clone(f.columns), func(column int) bool { return holders[column] == nil })
		slices.SortStableFunc(columns, func(a, b int) int { return len(holders[b]) - len(holders[a]) })
		for _, column := range columns[:min(len(columns), mostCategories)] {
			axis.Categories, donors = append(axis.Categories, s.layout.Columns[column].Category), append(donors, holders[column][0])
		}
		return axis, donors
	}
	value := func(i int) float64 { return cellsOf(s.x, i).at(f.columns[0]) }
	var rows []int
	for i := range s.x.Len() {
		if !math.IsNaN(value(i)) {
			rows = append(rows, i)
		}
	}
	slices.SortStableFunc(rows, func(a, b int) int { return cmp.Compare(value(a), value(b)) })
	isEqual := func(a, b int) bool { return value(a) == value(b) }
	if donors = slices.CompactFunc(slices.Clone(rows), isEqual); len(donors) > fewValues {
		donors = donors[:0]
		for step := range mostValues { // the middles of the steps, which keeps clear of stray values
			donors = append(donors, rows[(2*step+1)*len(rows)/(2*mostValues)])
		}
		donors = slices.CompactFunc(donors, isEqual)
	}
	for _, i := range donors {
		axis.Values = append(axis.Values, value(i))
	}
	return axis, donors
}
