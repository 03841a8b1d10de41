package table

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
)

// The header must be among a file's first rows, and within its first bytes.
const (
	sampleRows  = 50
	sampleBytes = 256 << 10
)

var errEmpty = errors.New("the file is empty")

// Row is one row that is not empty.
type Row struct {
	// Number is the one that a spreadsheet shows beside the row.
	Number int
	// Cells are without their padding.
	Cells []string
	// Err is set for a row of totals, one that does not line up with the header, or a sheet's row with a doubtful id.
	Err error
}

// Cell returns a column's text, or "" for a column that is -1 or past the end.
func (r Row) Cell(column int) string {
	if column < 0 || column >= len(r.Cells) {
		return ""
	}
	return r.Cells[column]
}

func (r Row) filled() []string {
	return slices.DeleteFunc(slices.Clone(r.Cells), func(cell string) bool { return cell == "" })
}

func (r Row) first() string {
	return r.Cells[slices.IndexFunc(r.Cells, func(cell string) bool { return cell != "" })]
}

// source gives every row, empty ones too, and then io.EOF. It may append to cells.
type source interface {
	next(cells []string) ([]string, error)
}

// Reader reads the rows below a header.
type Reader struct {
	// Header holds the columns' names as written.
	Header []string

	file      *File
	source    source
	number    int
	ahead     []Row
	headerRow int
	naming    naming
	columns   map[string]int
	// found are the columns that [Reader.Find] has given out.
	found map[int]bool
	// titles and summary are the rows above the header and below the last of the data.
	titles, summary []Row
	// remarks is whether a sheet has cells to the right of its header.
	remarks bool
	// marked are the columns of [Reader.Marked].
	marked []int
}

// Rows finds the header, and prepares to read what is below it.
func (f *File) Rows(layout Layout) (*Reader, error) { return f.rows(layout, "") }

// List is [File.Rows] for a single field, in a file that may also be a bare
// list of its values, with no header.
func (f *File) List(layout Layout) (*Reader, error) { return f.rows(layout, layout.Required[0]) }

func (f *File) rows(layout Layout, bareField string) (*Reader, error) {
	n, err := newNaming(layout, f)
	if err != nil {
		return nil, err
	}
	r := &Reader{file: f, source: f.book, naming: n, columns: map[string]int{}, found: map[int]bool{}}
	if f.book == nil {
		r.source = &delimited{file: f, lines: LineScanner(f.Text), separator: f.separator(n)}
	} else if err := f.book.choose(f.opts.Sheet, func() bool { return f.hasFields(n) }); err != nil {
		return nil, fmt.Errorf("%s: %w", f.Name, err)
	}
	rows, err := r.sample()
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, fmt.Errorf("%s: %w", f.Name, errEmpty)
	}
	at, fields := n.best(rows)
	if fields == 0 && bareField != "" && !r.mapsColumns() && !slices.ContainsFunc(rows, isWide) {
		r.Header, r.columns[bareField], r.ahead = []string{bareField}, 0, rows
		return r, nil
	}
	if err := r.useHeader(rows[at]); err != nil {
		return nil, err
	}
	for _, row := range rows[:at] {
		if err := r.checkTitle(row); err != nil {
			return nil, err
		}
	}
	r.titles, r.ahead = rows[:at], rows[at+1:]
	return r, nil
}

// hasFields reports whether the workbook's open sheet has a header with all that is required.
func (f *File) hasFields(n naming) bool {
	trial := Reader{file: f, source: f.book}
	rows, err := trial.sample()
	at, fields := n.best(rows)
	if fields == 0 {
		return err != nil // A sheet that cannot be read may have them.
	}
	return len(n.missing(n.columns(rows[at].Cells))) == 0 && (fields > 1 || len(n.Required) > 0)
}

// mapsColumns reports whether a flag names a column, which a bare list cannot have.
func (r *Reader) mapsColumns() bool { return len(r.naming.mapped)+len(r.file.opts.Ignore) > 0 }

func isWide(row Row) bool { return !stripCells(row.Cells[1:]) }

// separator is the one that Excel's "sep=" line names, or else the one that
// brings out the most fields, or else the most cells.
func (f *File) separator(n naming) byte {
	start, _ := f.Text.Peek(sampleBytes)
	if named, ok := bytes.CutPrefix(bytes.TrimPrefix(start, []byte(`"`)), []byte("sep=")); ok && len(named) > 0 {
		return named[0]
	}
	best, mostFields, mostCells := byte(','), 0, 0
	for _, separator := range []byte(",\t;|") {
		trial := Reader{file: f, source: &delimited{file: f, lines: LineScanner(bytes.NewReader(start)), separator: separator}}
		rows, _ := trial.sample() // the real reading reports it
		_, fields := n.best(rows)
		cells := 0
		for _, row := range rows {
			if separator != '|' { // which ids such as auth0|123 hold
				cells = max(cells, len(row.Cells))
			}
		}
		if fields > mostFields || fields == mostFields && cells > mostCells {
			best, mostFields, mostCells = separator, fields, cells
		}
	}
	return best
}

func (r *Reader) sample() (rows []Row, err error) {
	for len(rows) < sampleRows {
		row, err := r.read(nil)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return rows, err
		}
		rows = append(rows, row)
	}
	return rows, nil
}

// read returns the next row that is not empty, a code fence or a "sep=" line. It reuses spare for the cells.
func (r *Reader) read(spare []string) (Row, error) {
	const mostEmpty = 2 << 20 // twice the height of a sheet
	for range mostEmpty {
		r.number++
		cells, err := r.source.next(spare[:0])
		r.noteMarks(cells)
		switch {
		case errors.Is(err, io.EOF):
			return Row{}, err
		case err != nil:
			return Row{}, r.Errorf(r.number, "%w", err)
		case stripCells(cells), strings.HasPrefix(cells[0], "```") && stripCells(cells[1:]), r.number == 1 && strings.HasPrefix(cells[0], "sep="):
		default:
			return Row{Number: r.number, Cells: cells}, nil
		}
	}
	return Row{}, r.Errorf(r.number, "two million rows on end are empty; delete them")
}

// All yields the rows, leaving out empty ones, rulers, repeats of the header and a
// summary at the end. A row's slice of cells is reused for the next. An error is the last thing yielded.
func (r *Reader) All() iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		var row Row
		for {
			var err error
			if len(r.ahead) > 0 {
				row, r.ahead = r.ahead[0], r.ahead[1:]
			} else if row, err = r.read(row.Cells); err != nil {
				if !errors.Is(err, io.EOF) {
					yield(row, err)
				}
				return
			}
			if !r.Bare() && (r.file.book != nil && !r.fitToHeader(&row) || isRuler(row)) || r.repeatsHeader(row) || r.holdSummary(row) {
				if len(r.summary) > sampleRows {
					yield(row, r.Errorf(r.summary[0].Number, "from here on, more than %d rows look like totals or remarks; delete them", sampleRows))
					return
				}
				continue
			}
			for _, held := range r.summary {
				if held.Err = errSummary; !yield(held, nil) {
					return
				}
			}
			r.summary = nil
			if row.Err = cmp.Or(r.checkWidth(row), r.checkZeros(row)); !yield(row, nil) {
				return
			}
		}
	}
}

// fitToHeader gives a sheet's row the header's width, and reports whether anything is
// left of it. Cells in a sheet cannot slip, so those beside the table are remarks.
func (r *Reader) fitToHeader(row *Row) bool {
	width := len(r.Header)
	r.remarks = r.remarks || len(row.Cells) > width && !stripCells(row.Cells[width:])
	row.Cells = append(row.Cells, make([]string, max(width-len(row.Cells), 0))...)[:width]
	return slices.ContainsFunc(row.Cells, func(cell string) bool { return cell != "" })
}

func (r *Reader) repeatsHeader(row Row) bool {
	for i, name := range r.Header {
		if !strings.EqualFold(row.Cell(i), name) {
			return false
		}
	}
	return true
}

// checkWidth catches cells that a lost or stray separator has moved.
func (r *Reader) checkWidth(row Row) error {
	switch want := len(r.Header); {
	case len(row.Cells) < want:
		return fmt.Errorf("it has %d of the header's %d cells; give every column a cell, even an empty one", len(row.Cells), want)
	case !stripCells(row.Cells[want:]):
		return fmt.Errorf("it has %d cells, but the table has %d; put quotes round a value that holds the separator", len(row.Cells), want)
	}
	return nil
}

// Bare reports whether the file is a list with no header.
func (r *Reader) Bare() bool { return r.headerRow == 0 }

// Column returns the index of a field's column, or -1 if it has none.
func (r *Reader) Column(field string) int {
	if column, ok := r.columns[field]; ok {
		return column
	}
	return -1
}

// Errorf returns an error that begins with the file's name and a row's number.
func (r *Reader) Errorf(row int, format string, args ...any) error {
	return fmt.Errorf("%s row %d: %w", r.file.Name, row, fmt.Errorf(format, args...))
}
