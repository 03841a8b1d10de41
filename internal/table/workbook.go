package table

import (
	"archive/zip"
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"
)

// exactDigits is how many digits a spreadsheet keeps of a number.
const exactDigits = 15

var rawValues = excelize.Options{RawCellValue: true}

type workbook struct {
	file     *excelize.File
	archive  *zip.Reader
	rows     *excelize.Rows
	date1904 bool
	// numbers holds the values of numeric cells that need rewriting. It is read
	// when the first such value is met.
	numbers map[string]bool
}

func openWorkbook(r io.Reader) (*workbook, error) {
	data, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	w := new(workbook)
	if w.archive, err = zip.NewReader(bytes.NewReader(data), int64(len(data))); err != nil {
		return nil, fmt.Errorf("the workbook is damaged or cut short; save it again (%w)", err)
	}
	var size uint64
	for _, part := range w.archive.File {
		if size += min(part.UncompressedSize64, maxWorkbookBytes+1); size > maxWorkbookBytes {
			return nil, errors.New("a workbook may unpack to at most 1 GiB; save it as CSV")
		}
	}
	w.file, err = excelize.OpenReader(bytes.NewReader(data), excelize.Options{UnzipSizeLimit: maxWorkbookBytes})
	if err != nil || len(w.file.GetSheetList()) == 0 {
		w.close()
		return nil, errors.New("this zip archive is no xlsx workbook; unzip it, or save it as .xlsx or CSV")
	}
	props, err := w.file.GetWorkbookProps()
	w.date1904 = err == nil && props.Date1904 != nil && *props.Date1904
	return w, nil
}

func (w *workbook) close() {
	if w.rows != nil {
		_ = w.rows.Close()
	}
	if w.file != nil {
		_ = w.file.Close()
	}
}

// choose opens the named sheet, or else the only visible one that has data.
func (w *workbook) choose(name string) (err error) {
	sheets := w.file.GetSheetList()
	if name == "" {
		sheets = slices.DeleteFunc(sheets, func(sheet string) bool { return !w.showsData(sheet) })
		switch len(sheets) {
		case 0:
			return errEmpty
		case 1:
			name = sheets[0]
		default:
			return fmt.Errorf("the sheets %s all have data; choose one with --sheet", quoteAll(sheets))
		}
	}
	if w.rows, err = w.file.Rows(name); err != nil {
		return fmt.Errorf("there is no sheet %q; the sheets are %s", name, quoteAll(sheets))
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
		if cells, err := rows.Columns(rawValues); err != nil || !tidy(cells) {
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
	for i := 0; i < len(cells) && err == nil; i++ {
		cells[i], err = w.spell(cells[i])
	}
	return cells, err
}

// spell writes a whole number in plain digits however it was stored (1.0E7), and
// one with more digits than a spreadsheet keeps as it would show (1.2E+17), for
// [ID] to refuse. Text stays as it is.
func (w *workbook) spell(value string) (_ string, err error) {
	spelled, differs := respell(value)
	if differs && w.numbers == nil {
		err = w.findNumbers()
	}
	if differs && w.numbers[value] {
		return spelled, err
	}
	return value, err
}

func respell(value string) (spelled string, differs bool) {
	if value == "" || !isDigits(value[:1]) || isDigits(value) && len(value) <= exactDigits {
		return value, false
	}
	n, err := strconv.ParseFloat(value, 64)
	switch {
	case err != nil || n != math.Trunc(n):
		return value, false
	case n < math.Pow10(exactDigits):
		return strconv.FormatFloat(n, 'f', 0, 64), true
	}
	return strconv.FormatFloat(n, 'E', 5, 64), true
}

// findNumbers reads the sheets' XML, because excelize tells a cell's type only
// by loading its whole sheet.
func (w *workbook) findNumbers() error {
	w.numbers = map[string]bool{}
	for _, part := range w.archive.File {
		if name := strings.ToLower(part.Name); strings.Contains(name, "worksheets") && strings.HasSuffix(name, ".xml") {
			if err := w.findNumbersIn(part); err != nil {
				return fmt.Errorf("the workbook is damaged; save it again (%w)", err)
			}
		}
	}
	return nil
}

func (w *workbook) findNumbersIn(part *zip.File) error {
	r, err := part.Open()
	if err != nil {
		return err
	}
	defer r.Close()
	var numeric, inValue bool
	for d := xml.NewDecoder(r); ; {
		token, err := d.RawToken()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		switch token := token.(type) {
		case xml.StartElement:
			if inValue = token.Name.Local == "v"; token.Name.Local == "c" {
				numeric = !slices.ContainsFunc(token.Attr, func(a xml.Attr) bool { return a.Name.Local == "t" && a.Value != "n" })
			}
		case xml.CharData:
			if _, differs := respell(string(token)); differs && numeric && inValue {
				w.numbers[string(token)] = true
			}
		}
	}
}
