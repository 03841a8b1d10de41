package table

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"
)

var rawValues = excelize.Options{RawCellValue: true}

type workbook struct {
	file     *excelize.File
	rows     *excelize.Rows
	date1904 bool
	// sheet is the one being read, and passedOver the others that have data but not the fields.
	sheet      string
	passedOver []string
	*findings
	// zeroFilled has the width to which a column's numbers are shown with leading zeros.
	zeroFilled map[int]int
}

func openWorkbook(r io.Reader) (*workbook, error) {
	data, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	w := new(workbook)
	if w.findings, err = survey(data); err != nil {
		return nil, err
	}
	// excelize moves larger parts to temporary files. On a full disk a sheet stays in memory,
	// but the texts are lost without an error, so they must never go there.
	inMemory := max(w.textBytes, excelize.StreamChunkSize)
	w.file, err = excelize.OpenReader(bytes.NewReader(data), excelize.Options{UnzipSizeLimit: maxWorkbookBytes, UnzipXMLSizeLimit: inMemory})
	if err != nil || len(w.file.GetSheetList()) == 0 {
		w.close()
		return nil, errors.New("this zip archive is no xlsx workbook; unzip it, or save it as .xlsx or CSV")
	}
	props, err := w.file.GetWorkbookProps()
	w.date1904 = err == nil && props.Date1904 != nil && *props.Date1904
	w.findZeroFilled()
	return w, nil
}

func (w *workbook) findZeroFilled() {
	w.zeroFilled = map[int]int{}
	for used := range w.styles {
		index, _ := strconv.Atoi(used.style)
		column, _ := excelize.ColumnNameToNumber(used.column) // A bad name gives no column's number.
		if style, err := w.file.GetStyle(index); err == nil && style.CustomNumFmt != nil && strings.Trim(*style.CustomNumFmt, "0") == "" {
			w.zeroFilled[column-1] = max(w.zeroFilled[column-1], len(*style.CustomNumFmt))
		}
	}
}

// checkZeros refuses an id that is stored as 42 and shown as 00042, since those are two ids.
func (r *Reader) checkZeros(row Row) error {
	if r.file.book == nil || len(r.file.book.zeroFilled) == 0 {
		return nil
	}
	for _, field := range []string{"uid", "order_id", "id", "refund_id", "sku", "message_id", "author_uid", "liker_uid"} {
		cell, width := row.Cell(r.Column(field)), r.file.book.zeroFilled[r.Column(field)]
		if isDigits(cell) && len(cell) < width {
			return cellError(field, cell, "is shown as "+strings.Repeat("0", width-len(cell))+cell+asText+", or clear its format")
		}
	}
	return nil
}

func (w *workbook) close() {
	if w.rows != nil {
		_ = w.rows.Close()
	}
	if w.file != nil {
		_ = w.file.Close()
	}
}

// choose opens the named sheet, or else the only visible one that has data, or else
// the only one of those for which hasFields holds while it is open.
func (w *workbook) choose(name string, hasFields func() bool) error {
	if name != "" {
		return w.open(name)
	}
	sheets := slices.DeleteFunc(w.file.GetSheetList(), func(sheet string) bool { return !w.showsData(sheet) })
	switch len(sheets) {
	case 0:
		return errEmpty
	case 1:
		return w.open(sheets[0])
	}
	var fitting []string
	for _, sheet := range sheets {
		if w.open(sheet) != nil || hasFields() {
			fitting = append(fitting, sheet)
		} else {
			w.passedOver = append(w.passedOver, sheet)
		}
	}
	if len(fitting) != 1 {
		return fmt.Errorf("the sheets %s all have data, and %d of them have the fields; choose one with --sheet", quoteAll(sheets), len(fitting))
	}
	return w.open(fitting[0])
}

func (w *workbook) open(sheet string) (err error) {
	if w.rows != nil {
		_ = w.rows.Close()
	}
	w.sheet = sheet
	if w.rows, err = w.file.Rows(sheet); err != nil {
		return fmt.Errorf("there is no sheet %q; the sheets are %s", sheet, quoteAll(w.file.GetSheetList()))
	}
	return nil
}

func (w *workbook) showsData(sheet string) bool {
	rows, err := w.file.Rows(sheet)
	if err != nil {
		return false
	}
	defer rows.Close()
	for visible, _ := w.file.GetSheetVisible(sheet); visible && rows.Next(); {
		if cells, err := rows.Columns(rawValues); err != nil || !stripCells(cells) {
			return true
		}
	}
	return false
}

func (w *workbook) next([]string) ([]string, error) {
	if !w.rows.Next() {
		if err := w.rows.Error(); err != nil {
			return nil, err
		}
		return nil, io.EOF
	}
	cells, err := w.rows.Columns(rawValues)
	if err == nil && len(cells) > 0 && w.rows.GetRowOpts().Hidden {
		err = errors.New("it is hidden or filtered out, so it is unclear whether it counts; show it or delete it")
	}
	for i, cell := range cells {
		cells[i] = cmp.Or(w.numbers[cell], cell)
	}
	return cells, err
}
