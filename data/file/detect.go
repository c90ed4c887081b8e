package file

import (
	"bytes"
	"compress/bzip2"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/csv"
	"github.com/mercer-kernels/mercer/data/internal/chunk"
	"github.com/mercer-kernels/mercer/data/libsvm"
	"github.com/mercer-kernels/mercer/data/npy"
	"github.com/mercer-kernels/mercer/data/parquet"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/resource"
)

// A Format settles what kind of text a file holds. Binary formats are always told from the content.
type Format uint8

// The formats of text.
const (
	Detect Format = iota
	CSV
	LIBSVM
)

type reader struct {
	read    func(context.Context, io.Reader, data.ReadOptions) (*data.Set, error)
	batches func(context.Context, io.Reader, data.ReadOptions) iter.Seq2[*data.Set, error]
	isTable bool
}

// unsupported names files that people mistake for data files, by how they start.
var unsupported = []struct{ magic, what string }{
	{"PK\x03\x04", "an Excel or OpenDocument workbook, an NPZ file or another zip archive: save the sheet as CSV, or unpack it"},
	{"\xd0\xcf\x11\xe0", "an Excel 97-2003 workbook: save the sheet as CSV"},
	{"\xfd7zXZ\x00", "compressed with xz: unpack it, or pipe it through xzcat"},
	{"7z\xbc\xaf", "a 7-Zip archive: unpack it"},
	{"\x04\x22\x4d\x18", "compressed with LZ4: unpack it"},
	{"\x89HDF", "an HDF5 file: save it as NPY, Parquet or CSV"},
	{"MATLAB ", "a MATLAB file: save it as CSV"},
	{"ARROW1", "an Arrow or Feather file: save it as Parquet"},
	{"SQLite format 3", "an SQLite database: export the table as CSV"},
	{"\x80\x04\x95", "a Python pickle: save it as NPY, Parquet or CSV"},
	{"\x80\x05\x95", "a Python pickle: save it as NPY, Parquet or CSV"},
	{"RDX3\n", "an R workspace: save the table with write.csv"},
	{"X\n\x00\x00", "an R object: save the table with write.csv"},
	{"%PDF", "a PDF document: supply the table as CSV"},
	{"{\"", "JSON: save it as CSV or Parquet"}, {"{\n", "JSON: save it as CSV or Parquet"},
	{"[{", "JSON: save it as CSV or Parquet"}, {"[[", "JSON: save it as CSV or NPY"}, {"[\n", "JSON: save it as CSV or Parquet"},
	{"<?xml", "XML: save it as CSV"}, {"<!DOCTYPE", "a web page: download the data file itself"}, {"<html", "a web page: download the data file itself"},
	{"@relation", "a Weka ARFF file: save it as CSV"}, {"@RELATION", "a Weka ARFF file: save it as CSV"},
	{"version https://git-lfs", "a Git LFS pointer: fetch the file with git lfs pull"},
	{"\x89mercer\n", "a model: check the order of the arguments"},
	{"svm_type ", "a LIBSVM model: check the order of the arguments"},
}

// An input peels the compression off a file and finds the format inside.
type input struct {
	content io.Reader
	file    *io.SectionReader // the content, if that is a regular file and can be read in any order
	meter   *meter            // nil for a pipe
	close   func()
	// live, if set, makes text tell its pauses, so that each row is handed out as it arrives.
	live func(io.Reader) io.Reader
}

func newInput(ctx context.Context, r io.Reader) *input {
	if f, ok := r.(*os.File); ok {
		info, err := f.Stat()
		offset, _ := f.Seek(0, io.SeekCurrent)
		if err == nil && info.Mode().IsRegular() && info.Size() > offset {
			size := info.Size() - offset
			m := &meter{r: f, size: size, progress: func(done float64) { resource.Report(ctx, done) }}
			return &input{content: m, meter: m, file: io.NewSectionReader(f, offset, size), close: func() {}}
		}
	}
	// Reading a pipe or a terminal can block for ever, so another goroutine does it.
	pr, pw := io.Pipe()
	stop := context.AfterFunc(ctx, func() { pw.CloseWithError(ctx.Err()) })
	go func() {
		_, err := io.CopyBuffer(pw, struct{ io.Reader }{r}, make([]byte, chunk.Size))
		pw.CloseWithError(err)
	}()
	return &input{content: pr, close: func() { stop(); pr.Close() }}
}

func (in *input) detect(opts Options) (reader, error) {
	const (
		tarMagic  = 257 // its offset
		maxLayers = 3
		maxWindow = 256 << 20
	)
	for range maxLayers {
		b, err := in.start(tarMagic + 5)
		if err != nil && !errors.Is(err, io.EOF) {
			return reader{}, err
		}
		in.content = io.MultiReader(bytes.NewReader(b), in.content)
		switch start := string(b); {
		case strings.HasPrefix(start, "\x1f\x8b"):
			if in.content, err = gzip.NewReader(in.content); err != nil {
				return reader{}, err
			}
		case strings.HasPrefix(start, "BZh") && len(start) > 10 && (start[4:10] == "1AY&SY" || start[4] == 0x17):
			in.content = bzip2.NewReader(in.content)
		case strings.HasPrefix(start, "\x28\xb5\x2f\xfd") || len(start) > 4 && start[0]&0xf0 == 0x50 && start[1:4] == "\x2a\x4d\x18":
			// With a concurrency of 1 the decoder starts no goroutine, and needs no closing.
			if in.content, err = zstd.NewReader(in.content, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxWindow)); err != nil {
				return reader{}, err
			}
		case strings.HasPrefix(start, "\x93NUMPY"):
			return reader{npy.Read, npy.Batches, false}, nil
		case strings.HasPrefix(start, "PAR1") && len(start) > 4 && start[4] < ' ' && !strings.Contains("\t\r\n", start[4:5]):
			if in.file != nil {
				in.content = in.file
			}
			return reader{parquet.Read, parquet.Batches, true}, nil
		case len(start) > tarMagic && start[tarMagic:] == "ustar":
			return reader{}, errors.New("this is a tar archive: unpack it")
		default:
			return in.detectText(start, opts)
		}
		in.file = nil
	}
	return reader{}, errors.New("the file is compressed several times over: unpack it")
}

// start reads the first n bytes, or of live input only as far as a first line, which is longer than any magic.
func (in *input) start(n int) (b []byte, err error) {
	if in.live == nil {
		return chunk.Fill(in.content, nil, n)
	}
	for err == nil && len(b) < n && chunk.WholeLines(b) == 0 {
		b = slices.Grow(b, n)
		var got int
		got, err = in.content.Read(b[len(b):n])
		b = b[:len(b)+got]
	}
	return b, err
}

func (in *input) detectText(start string, opts Options) (reader, error) {
	for _, u := range unsupported {
		if opts.Format == Detect && strings.HasPrefix(start, u.magic) {
			return reader{}, fmt.Errorf("this is %s", u.what)
		}
	}
	if opts.Encoding != "" {
		encoding, err := htmlindex.Get(opts.Encoding)
		if err != nil {
			return reader{}, chunk.Fault([]string{"Encoding"}, "the encoding %s is not known", chunk.Quote(opts.Encoding))
		}
		in.content = transform.NewReader(in.content, unicode.BOMOverride(encoding.NewDecoder()))
	} else if in.live != nil && strings.HasPrefix(start, "\ufeff") {
		in.content = transform.NewReader(in.content, unicode.BOMOverride(transform.Nop))
	}
	// A decoder takes a pause for the end, so pauses come last. UTF-16 gets its decoder later, and has none.
	if in.live != nil && (opts.Encoding != "" || !strings.ContainsRune(start, 0)) {
		in.content = in.live(in.content)
	}
	sample, text, err := chunk.Head(in.content)
	if err != nil {
		return reader{}, err
	}
	in.content = text
	isLIBSVM := opts.Format == LIBSVM
	if opts.Format == Detect && opts.Delimiter == 0 {
		// Rows of zeros have only labels, and look like a table of one column.
		onlyLabels := opts.Schema != nil && dataset.SchemaOf(opts.Schema).Layout().Indices != nil && len(bytes.Trim(sample, "0123456789+-. \r\n")) == 0 &&
			len(bytes.Fields(sample)) <= bytes.Count(bytes.TrimSpace(sample), []byte{'\n'})+1
		isLIBSVM = onlyLabels || looksLikeLIBSVM(sample)
	}
	if isLIBSVM {
		return reader{libsvm.Read, libsvm.Batches, false}, nil
	}
	return reader{csv.Read, csv.Batches, true}, nil
}

// looksLikeLIBSVM reports whether index:value follows the label on most lines that hold more than a label.
// A time of day looks like such a pair, but a table has bare numbers or more fields after it.
func looksLikeLIBSVM(sample []byte) bool {
	const enough, width = 50, 200
	votes, lines, named := 0, 0, false
	for whole := range bytes.Lines(sample) {
		line, _, _ := bytes.Cut(whole[:min(len(whole), width)], []byte("#"))
		words := bytes.Fields(line)
		if len(line) == width && len(words) > 2 {
			words = words[:len(words)-1] // It may be cut short.
		}
		at := slices.IndexFunc(words, isPair)
		switch {
		case at < 0 && lines == 0 && len(words) == 1 && !isNumber(words[0]) && !bytes.ContainsAny(line, ",;"):
			named = true // a column's name, or the label of a row of zeros
			continue
		case at == 0 && named:
			votes--
		case at < 0 && lines == 0 && len(words) > 1 && bytes.IndexByte(line, '\t') > 0:
			return false
		case at >= 0 && slices.ContainsFunc(words[at:], isNumber) && !bytes.Contains(line, []byte(": ")):
			votes--
		case at == 0, at == 1 && (!bytes.ContainsAny(words[0], ",;|/") || len(bytes.Trim(words[0], "0123456789,")) == 0):
			votes++
		case len(words) > 1 || bytes.ContainsAny(line, ",;"):
			votes--
		default:
			continue
		}
		if lines++; lines == enough {
			break
		}
	}
	return votes >= 0 && lines > 0
}

func isNumber(word []byte) bool { return len(bytes.Trim(word, "+-.,eE0123456789")) == 0 }

func isPair(word []byte) bool {
	index, value, ok := bytes.Cut(word, []byte(":"))
	isIndex := len(index) > 0 && len(bytes.Trim(index, "+-0123456789")) == 0
	return ok && (isIndex || string(index) == "qid") && !bytes.ContainsAny(value, ",;:|")
}

// A meter reports how much of a file has been read.
type meter struct {
	r        io.Reader
	read     atomic.Int64
	size     int64
	progress func(float64)
}

func (m *meter) Read(b []byte) (int, error) {
	n, err := m.r.Read(b)
	m.read.Add(int64(n))
	m.progress(m.fraction())
	return n, err
}

func (m *meter) fraction() float64 { return min(1, float64(m.read.Load())/float64(m.size)) }

// extrapolate makes an error about the memory for the start of a file speak of all of it.
func (in *input) extrapolate(err error) error {
	_, partial := errors.AsType[chunk.PartialError](err)
	if e, ok := errors.AsType[*resource.MemoryError](err); ok && partial && in.meter != nil && in.content != io.Reader(in.file) {
		e.Need = int64(float64(e.Need) / in.meter.fraction())
	}
	return err
}
