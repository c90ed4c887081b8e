package model_test

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/internal/fit/functions"
	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/model"
)

// sealed adds the checksum, so that what is wrong with a file reaches the decoder.
func sealed(content []byte) []byte {
	return binary.LittleEndian.AppendUint32(slices.Clip(content), crc32.Checksum(content, crc32.MakeTable(crc32.Castagnoli)))
}

func unsealed(file []byte) []byte { return file[:len(file)-4] }

func TestEveryCutAndFlipIsNoticed(t *testing.T) {
	file := encode(samples()["inlier"].Model)
	for i := range file {
		flipped := slices.Clone(file)
		flipped[i] ^= 1 << (i % 8)
		for _, damaged := range [][]byte{file[:i], flipped, append(slices.Clone(file), file[:i+1]...)} {
			if _, err := model.Read(bytes.NewReader(damaged)); err == nil || !strings.Contains(err.Error(), "damaged") {
				t.Fatalf("at byte %d: %v", i, err)
			}
		}
	}
}

func TestOtherFilesAreNamed(t *testing.T) {
	if _, err := model.Read(rand.Reader); !errors.Is(err, fitted.ErrNotModel) {
		t.Errorf("an endless stream: %v", err)
	}
	const versionAt, firstLengthAt = 8, 16
	for at, want := range map[int]string{versionAt: "upgrade mercer", firstLengthAt + 6: "damaged"} {
		content := unsealed(encode(samples()["inlier"].Model))
		content[at] += 100
		if _, err := model.Read(bytes.NewReader(sealed(content))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestFeaturesAreCheckedAgainstTheirWeights(t *testing.T) {
	p := *fitted.Of(must(model.Load("testdata/saved/v1-ridge-monomials.model")))
	for _, claimed := range []functions.Explicit{{Columns: -1}, {Columns: 1 << 40}, {Columns: 300}, {Columns: 3, Harmonics: true, Degree: 1 << 40}, {Columns: 3, Harmonics: true, Degree: -1}} {
		p.Features = &claimed
		m, err := fitted.New[model.Model](p)
		if err == nil {
			_, err = m.PredictRow([]float64{1, 2, 3})
		}
		if err == nil {
			t.Errorf("%+v is accepted", claimed)
		}
	}
}

// checkReading holds any file to the contract: an error, or a model that can be saved again and
// whose predictions are finite or errors.
func checkReading(t *testing.T, file []byte) {
	m, err := model.Read(bytes.NewReader(file))
	if err != nil {
		return
	}
	if _, err := model.Read(bytes.NewReader(encode(m))); err != nil {
		t.Fatalf("saved again: %v", err)
	}
	row := data.SparseRow{Index: []uint64{1}, Value: []float64{0.5}}
	if p, err := m.PredictSparse(row); err == nil && !isFinite(p.Value) {
		t.Fatalf("predicted %v", p)
	}
	if p, err := m.Predict(t.Context(), must(data.FromSparse([]data.SparseRow{row, {}})), everything(m)); err == nil {
		if values := numbers(p); slices.ContainsFunc(values, func(v float64) bool { return !isFinite(v) }) {
			t.Fatalf("predicted %v", values)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(unsealed(encode(samples()["inlier"].Model)))
	for _, path := range must(filepath.Glob("testdata/saved/*.model")) {
		f.Add(unsealed(must(os.ReadFile(path))))
	}
	f.Fuzz(func(t *testing.T, content []byte) { checkReading(t, sealed(content)) })
}

func isFinite(v float64) bool { return math.Abs(v) <= math.MaxFloat64 }

// everything asks for all that a model can give.
func everything(m *model.Model) model.Options {
	opts := model.Options{Decision: true, Probability: fitted.Of(m).HasProbabilities()}
	if fitted.Of(m).HasVariance() {
		opts.Std, opts.Interval = true, 0.9
	}
	return opts
}

func numbers(p *model.Predictions) []float64 {
	return slices.Concat(p.Values, p.Probabilities, p.Std, p.Lower, p.Upper)
}

func TestUnknownSectionsAreSkippedOnlyIfTheySaySo(t *testing.T) {
	for tag, skipped := range map[string]bool{"note": true, "NEWS": false} {
		content := append(unsealed(encode(samples()["inlier"].Model)), tag+"\x01\x00\x00\x00\x00\x00\x00\x00x"...)
		if _, err := model.Read(bytes.NewReader(sealed(content))); (err == nil) != skipped || err != nil && !strings.Contains(err.Error(), "upgrade") {
			t.Errorf("%s: %v", tag, err)
		}
	}
}

func TestLoadingTakesLittleMoreThanTheFile(t *testing.T) {
	const points, outputs = 40, 20_000
	x := must(data.FromFlat(points, 1, make([]float64, points)))
	schema, x, err := data.Fit(x, nil, data.ScaleNone)
	if err != nil {
		t.Fatal(err)
	}
	p := fitted.Parts{Kernel: kernel.MustParse("exp(-r)"), Schema: schema, Points: x, Readout: fitted.Values, Bias: make([]float64, outputs)}
	for o := range outputs {
		p.Terms = append(p.Terms, gram.Term{Output: o, Weights: slices.Repeat([]float64{float64(o)}, points)})
	}
	file := encode(must(fitted.New[model.Model](p)))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	m := must(model.Read(bytes.NewReader(file)))
	runtime.ReadMemStats(&after)
	if taken := float64(after.TotalAlloc-before.TotalAlloc) / float64(len(file)); taken > 1.4 {
		t.Errorf("loading takes %.2f times the file", taken)
	}
	if piped := must(model.Read(iotest.HalfReader(bytes.NewReader(file)))); !bytes.Equal(encode(piped), file) || !bytes.Equal(encode(m), file) {
		t.Error("the model changes when it is loaded")
	}
}
