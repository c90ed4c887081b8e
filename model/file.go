package model

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"slices"

	"github.com/mercer-kernels/mercer/basis"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/gram"
	"github.com/mercer-kernels/mercer/internal/storage/atomicfile"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/model/svmfile"
)

// The tags of the sections.
const (
	headTag   = "HEAD"
	schemaTag = "SCHM"
	pointsTag = "PNTS"
	biasTag   = "BIAS"
	termTag   = "TERM" // one for each term
	labelTag  = "LABL" // one for each class

	calibrationTag = "PROB" // optional
	varianceTag    = "VARI" // optional
)

// head is the JSON object in a file's first section.
type head struct {
	Summary
	Readout     Readout `json:"readout"`
	Float32     bool    `json:"float32"`
	SingleError float64 `json:"float32_error,omitempty"`

	Names    []string        `json:"names,omitempty"`
	Features *basis.Explicit `json:"explicit,omitempty"`
}

// Save writes the model to a file, which it replaces atomically.
func (m *Model) Save(path string) error {
	return atomicfile.Write(path, func(w io.Writer) error {
		_, err := m.WriteTo(w)
		return err
	})
}

// WriteTo writes the model in the format that [Read] reads.
func (m *Model) WriteTo(w io.Writer) (int64, error) {
	p := &m.parts
	header, headErr := json.Marshal(head{p.Summary, p.Readout, p.Precision == gram.Single, p.SingleError, p.Names, p.Features})
	schema, schemaErr := p.Schema.AppendBinary(nil)
	points, pointsErr := p.Points.AppendBinary(nil)
	if err := errors.Join(headErr, schemaErr, pointsErr); err != nil {
		return 0, err
	}
	sections := []section{{headTag, header}, {schemaTag, schema}, {pointsTag, points}, {biasTag, appendFloats(nil, p.Bias)}}
	for _, term := range p.Terms {
		place := little.AppendUint32(little.AppendUint32(nil, uint32(term.Output)), uint32(term.From))
		sections = append(sections, section{termTag, appendFloats(place, term.Weights)})
	}
	for _, label := range p.Classes {
		sections = append(sections, section{labelTag, []byte(label)})
	}
	if p.Calibration != nil {
		sections = append(sections, section{calibrationTag, p.Calibration.encode()})
	}
	if p.Variance != nil {
		sections = append(sections, section{varianceTag, p.Variance.encode()})
	}
	return writeSections(w, sections)
}

// Load reads the model in a file, which may also be one of LIBSVM's.
func Load(path string) (*Model, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	var size int64
	if info, err := f.Stat(); err == nil {
		size = info.Size()
	}
	m, err := read(f, size)
	if _, named := errors.AsType[*fs.PathError](err); err != nil && !named {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return m, err
}

// Read reads a model, which must be all that r holds.
func Read(r io.Reader) (*Model, error) { return read(r, 0) }

// read takes memory for the likely size only once the start has shown that r holds a model.
func read(r io.Reader, size int64) (*Model, error) {
	const glance = 100
	var file bytes.Buffer
	if _, err := file.ReadFrom(io.LimitReader(r, glance)); err != nil {
		return nil, err
	}
	if start := file.Bytes(); !bytes.HasPrefix(start, []byte(magic)) && !svmfile.Detect(start) {
		return nil, ErrNotModel
	}
	file.Grow(int(size) + bytes.MinRead)
	if _, err := file.ReadFrom(r); err != nil {
		return nil, err
	}
	return decode(file.Bytes())
}

func decode(file []byte) (*Model, error) {
	if svmfile.Detect(file) {
		return decodeLIBSVM(file)
	}
	sections, err := readSections(file)
	if err != nil {
		return nil, err
	}
	parts, err := decodeParts(sections)
	// Rows without columns take no room in the file, but would in memory.
	if err == nil && parts.Points.Len() > len(file) {
		err = errors.New("it has more points than coefficients")
	}
	if err == nil {
		var m *Model
		if m, err = New(parts); err == nil {
			return m, nil
		}
	}
	return nil, fmt.Errorf("the model file is not valid: %w", err)
}

func decodeParts(sections map[string][][]byte) (p Parts, err error) {
	for _, tag := range []string{headTag, schemaTag, pointsTag, biasTag} {
		if len(sections[tag]) != 1 {
			return p, fmt.Errorf("it has %d sections %s", len(sections[tag]), tag)
		}
	}
	var h head
	if err := json.Unmarshal(sections[headTag][0], &h); err != nil {
		return p, err
	}
	p.Summary, p.Readout, p.Names, p.Features, p.SingleError = h.Summary, h.Readout, h.Names, h.Features, h.SingleError
	if h.Float32 {
		p.Precision = gram.Single
	}
	var faults [4]error
	p.Kernel, faults[0] = kernel.Parse(h.Kernel)
	p.Schema, faults[1] = data.DecodeSchema(sections[schemaTag][0])
	p.Points, faults[2] = data.DecodeRows(sections[pointsTag][0])
	p.Bias, faults[3] = decodeFloats(sections[biasTag][0])
	for _, payload := range sections[termTag] {
		weights, err := decodeFloats(payload)
		if err != nil || len(weights) == 0 { // the first eight bytes are the term's place
			return p, errOddLength
		}
		p.Terms = append(p.Terms, gram.Term{Output: int(little.Uint32(payload)), From: int(little.Uint32(payload[4:])), Weights: weights[1:]})
	}
	for _, payload := range sections[varianceTag] {
		if p.Variance, err = decodeVariance(payload); err != nil {
			return p, err
		}
	}
	for _, payload := range sections[calibrationTag] {
		if p.Calibration, err = decodeCalibration(payload); err != nil {
			return p, err
		}
	}
	for _, label := range sections[labelTag] {
		p.Classes = append(p.Classes, string(label))
	}
	return p, errors.Join(faults[:]...)
}

var errOddLength = errors.New("a section of numbers has the wrong length")

func appendFloats(b []byte, values []float64) []byte {
	b = slices.Grow(b, 8*len(values))
	for _, v := range values {
		b = little.AppendUint64(b, math.Float64bits(v))
	}
	return b
}

func decodeFloats(b []byte) ([]float64, error) {
	if len(b)%8 != 0 {
		return nil, errOddLength
	}
	values := make([]float64, len(b)/8)
	for i := range values {
		values[i] = math.Float64frombits(little.Uint64(b[8*i:]))
	}
	return values, nil
}
