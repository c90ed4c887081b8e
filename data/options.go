package data

import "github.com/mercer-kernels/mercer/internal/dataset"

// ReadOptions tell a reader what it cannot see for itself. The zero value suits most files.
//
// A column is given by its name, in which case and stray spaces do not matter, or by its number from 1.
type ReadOptions struct {
	Target      string   // the column to predict, or "none"; by default a table's last
	MoreTargets []string // further columns to predict along with it
	NoTarget    bool     // makes "none" the default
	TargetOnly  bool     // the file holds a target and need have no features
	Weights     string   // a column of row weights
	IDs         []string // columns to return as text, which are no features unless the schema has them
	Ignore      []string // columns that are not features
	Categorical []string // columns that hold categories, even where these look like numbers
	LatLon      []string // two columns of degrees, which a [Schema] puts on a sphere
	Missing     Missing
	Dates       DateOrder // of dates such as 01/02/2024; by default that of training, or the one that the dates show

	// Keep lists columns, and ranges such as "3:9", that stay features even if they look like ids.
	// Entries that the table lacks are skipped. With Only, no other column is a feature.
	// KeepAll stands for every numeric column.
	Keep          []string
	Only, KeepAll bool

	// Schema reads the file as that schema's training file was read: the same features are taken
	// and no others, and its target is taken if it is there.
	Schema  *Schema `json:"-"`
	Purpose Purpose // of rows that are read with a schema

	Header    Header
	Delimiter byte // between the fields of a table; 0 tells it from the content
	Decimal   byte // '.' or ','; 0 tells it from the content

	// StreamIf makes a reader of batches hold its rows, and ask again and again whether to start
	// handing them out. It gives the count and size of all rows so far, and the target and weights of those
	// that are new. If the answer is never yes, the file comes as one set that is [Set.Whole].
	StreamIf func(rows int, bytes int64, target Target, weights []float64) bool `json:"-"`
}

// A Purpose says what the rows of a table are for, when it is read with a schema.
type Purpose uint8

// The choices for [ReadOptions.Purpose].
const (
	// ForPredicting lets the file, or any row, lack the target. A row of empty cells keeps its place.
	ForPredicting Purpose = iota
	// ForFitting requires the target, if the schema has one.
	ForFitting
	// ForSurveying is ForFitting with a schema of only some of the training rows, which settles the order
	// and the types of the columns. Each batch adds its own categories.
	ForSurveying
)

// Missing says what becomes of a row with a missing cell.
type Missing = dataset.Missing

// The ways to treat missing cells. A row to be learned from that lacks its target or weight is
// dropped under all but MissingError.
const (
	MissingDefault = dataset.MissingDefault // as the schema's file was filled, or else MissingError
	MissingError   = dataset.MissingError   // reading fails, naming the row and the column
	MissingDrop    = dataset.MissingDrop    // the row is left out
	MissingMean    = dataset.MissingMean    // a [Schema] fills the cell with its column's weighted mean
	// MissingFill fills in the weighted median, and adds a 0/1 mark for each column that lacked a value in training.
	// A missing text is the category "(missing)".
	MissingFill = dataset.MissingFill
)

// A DateOrder is the order of the numbers in a date that does not start with a year of four digits.
type DateOrder = dataset.DateOrder

// The choices for [ReadOptions.Dates], besides 0 for none.
const (
	DayFirst   = dataset.DayFirst   // 31/01/2024
	MonthFirst = dataset.MonthFirst // 01/31/2024
	YearFirst  = dataset.YearFirst  // 24/01/31
)

// Header says whether a table starts with the names of its columns.
type Header uint8

// The choices for [ReadOptions.Header].
const (
	HeaderDetect Header = iota
	HeaderPresent
	HeaderAbsent
)

// An InputError reports input that another choice of options may let through.
// A table with several kinds of fault gives one for each, joined.
type InputError struct {
	Problem string   // with its place
	Columns []string // that are at fault, if the problem lies with some
	Options []string // the names of the fields of the reader's options that bear on it, such as "Ignore"
}

func (e *InputError) Error() string { return e.Problem }
