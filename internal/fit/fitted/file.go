package fitted

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/dataset/store"
	"github.com/mercer-kernels/mercer/internal/fit/functions"
	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/model/svmfile"
)

// A section is how one of a model's parts is checked, saved and loaded.
type section struct {
	// tag has four letters. A release refuses a tag that it does not know, unless that starts in lower case.
	tag      string
	required bool
	repeats  bool
	// write hands over each of its payloads, and none if the model lacks the part.
	write func(p *Parts, emit func(payload []byte)) error
	// read is given each payload, which it may keep.
	read func(d *decoding, payload []byte) error
	// check, if not nil, tells whether the part fits the others.
	check func(p *Parts) error
}

// sections are all that a file can have, in the order of writing.
var sections = []section{
	headSection, schemaSection, pointsSection, biasSection, termSection, labelSection,
	linkSection,
	calibrationSection,
	intervalSection,
	trendSection, varianceSection, meanSection, latentSection, neighbourSection,
}

// A decoding is a model while it is read.
type decoding struct {
	Parts
	version  uint32
	fileSize int64 // or 0 if that is not known
}

// head is the JSON object in a file's first section.
type head struct {
	Summary
	Readout     Readout `json:"readout"`
	Float32     bool    `json:"float32"`
	SingleError float64 `json:"float32_error,omitempty"`
	Terms       int64   `json:"terms"`

	Names    []string            `json:"names,omitempty"`
	Features *functions.Explicit `json:"explicit,omitempty"`
}

var headSection = section{
	tag: "HEAD", required: true, check: (*Parts).checkReadout,
	write: one(func(p *Parts) ([]byte, error) {
		return json.Marshal(head{p.Summary, p.Readout, p.Precision == gram.Single, p.SingleError, int64(len(p.Terms)), p.Names, p.Features})
	}),
	read: func(d *decoding, payload []byte) (err error) {
		var h head
		if err := json.Unmarshal(payload, &h); err != nil {
			return err
		}
		d.Summary, d.Readout, d.Names, d.Features, d.SingleError = h.Summary, h.Readout, h.Names, h.Features, h.SingleError
		if h.Float32 {
			d.Precision = gram.Single
		}
		d.Terms = slices.Grow(d.Terms, int(max(0, min(h.Terms, d.fileSize/(headSize+placeSize)))))
		d.Kernel, err = kernel.Parse(h.Kernel)
		return err
	},
}

var schemaSection = section{
	tag: "SCHM", required: true,
	write: one(func(p *Parts) ([]byte, error) { return dataset.SchemaOf(p.Schema).AppendBinary(nil) }),
	read: func(d *decoding, payload []byte) (err error) {
		d.Schema, err = dataset.DecodeSchema[data.Schema](payload)
		return err
	},
}

var pointsSection = section{
	tag: "PNTS", required: true,
	write: one(func(p *Parts) ([]byte, error) { return dataset.RowsOf(p.Points).AppendBinary(nil) }),
	read: func(d *decoding, payload []byte) (err error) {
		d.Points, err = dataset.DecodeRows[data.Rows](payload)
		return err
	},
}

var biasSection = section{
	tag: "BIAS", required: true,
	write: one(func(p *Parts) ([]byte, error) { return store.Append([]byte{}, p.Bias), nil }),
	read: func(d *decoding, payload []byte) (err error) {
		d.Bias, err = decodeFloats(payload)
		return err
	},
}

// placeSize is the length of a term's output and first point.
const placeSize = 8

var termSection = section{
	tag: "TERM", repeats: true, check: (*Parts).checkTerms,
	write: func(p *Parts, emit func([]byte)) error {
		var b []byte
		for _, term := range p.Terms {
			b = store.Append(little.AppendUint32(little.AppendUint32(b[:0], uint32(term.Output)), uint32(term.From)), term.Weights)
			emit(b)
		}
		return nil
	},
	read: func(d *decoding, payload []byte) error {
		numbers, err := decodeFloats(payload)
		if err != nil || len(payload) < placeSize {
			return errOddLength
		}
		d.Terms = append(d.Terms, gram.Term{Output: int(little.Uint32(payload)), From: int(little.Uint32(payload[4:])), Weights: numbers[placeSize/8:]})
		return nil
	},
}

var labelSection = section{
	tag: "LABL", repeats: true,
	write: func(p *Parts, emit func([]byte)) error {
		for _, label := range p.Classes {
			emit([]byte(label))
		}
		return nil
	},
	read: func(d *decoding, payload []byte) error {
		d.Classes = append(d.Classes, string(payload))
		return nil
	},
}

// one is the write of a section that occurs once, or not at all if encode returns nil for an optional part.
func one(encode func(*Parts) ([]byte, error)) func(*Parts, func([]byte)) error {
	return func(p *Parts, emit func([]byte)) error {
		payload, err := encode(p)
		if err == nil && payload != nil {
			emit(payload)
		}
		return err
	}
}

// WriteTo writes the model file.
func (p *Parts) WriteTo(w io.Writer) (int64, error) {
	if w == nil {
		return 0, errors.New("the writer is nil")
	}
	f := newFileWriter(w)
	for _, s := range sections {
		if err := s.write(p, func(payload []byte) { f.section(s.tag, payload) }); err != nil {
			return 0, err
		}
	}
	return f.close()
}

// Read reads a model, which must be all that r holds.
func Read[M any, P model[M]](r io.Reader) (P, error) {
	const glance = 100
	if r == nil {
		return nil, errors.New("the reader is nil")
	}
	f := newFileReader(r, sizeOf(r))
	start, err := f.in.Peek(glance)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case svmfile.Detect(start):
		text, err := io.ReadAll(f.in)
		if err != nil {
			return nil, err
		}
		return decodeLIBSVM[M, P](text)
	case string(start[:min(len(start), len(magic))]) != magic:
		return nil, ErrNotModel
	}
	m, err := decode[M, P](f)
	// Damage explains any other fault.
	if err := f.verify(); err != nil {
		return nil, err
	}
	return m, err
}

// sizeOf returns the most bytes that r can give, or 0 if it does not tell.
func sizeOf(r io.Reader) int64 {
	switch r := r.(type) {
	case interface{ Len() int }:
		return int64(r.Len())
	case fs.File:
		if info, err := r.Stat(); err == nil {
			return info.Size()
		}
	}
	return 0
}

func decode[M any, P model[M]](f *fileReader) (m P, err error) {
	d, seen := &decoding{fileSize: f.size}, make([]bool, len(sections))
	if d.version, err = f.version(); err != nil {
		return nil, err
	}
	for f.more() {
		tag, payload, err := f.next()
		if err != nil {
			return nil, err
		}
		switch i := slices.IndexFunc(sections, func(s section) bool { return s.tag == string(tag[:]) }); {
		case i < 0 && (d.version == 1 || tag[0] >= 'a'):
		case i < 0:
			return nil, fmt.Errorf("the model file has a section %q, which this release does not know: upgrade mercer", string(tag[:]))
		case seen[i] && !sections[i].repeats:
			return nil, invalid(fmt.Errorf("it has two sections %s", sections[i].tag))
		default:
			seen[i] = true
			if err := sections[i].read(d, payload); err != nil {
				return nil, invalid(err)
			}
		}
	}
	for i, s := range sections {
		if s.required && !seen[i] {
			return nil, invalid(fmt.Errorf("it has no section %s", s.tag))
		}
	}
	// Rows without columns take no room in the file, but would in memory.
	if int64(d.Points.Len()) > f.read {
		return nil, invalid(errors.New("it has more points than coefficients"))
	}
	if m, err = New[M, P](d.Parts); err != nil {
		return nil, invalid(err)
	}
	return m, nil
}

func invalid(cause error) error { return fmt.Errorf("the model file is not valid: %w", cause) }
