package table

import (
	"archive/zip"
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
)

// exactDigits is how many digits a spreadsheet keeps of a number.
const exactDigits = 15

var errUncomputed = errors.New("holds a formula that was never computed; open the workbook in a spreadsheet and save it")

// findings are what [survey] learns of a workbook.
type findings struct {
	// numbers gives the values of numeric cells another spelling, if they need one.
	numbers map[string]string
	styles  map[columnStyle]bool
	// textBytes is the size of the table that holds the texts of all sheets.
	textBytes int64
}

// columnStyle is a column's letters, and the index of a style that is used in it.
type columnStyle struct{ column, style string }

// survey goes through a workbook for what excelize's row reader does not report:
// that ends quietly at damage, gives nothing for a formula with no result, and does
// not tell numbers from text.
func survey(data []byte) (*findings, error) {
	const damaged = "the workbook is damaged or cut short; save it again (%w)"
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, fmt.Errorf(damaged, err)
	}
	var size uint64
	for _, part := range archive.File {
		if size += min(part.UncompressedSize64, maxWorkbookBytes+1); size > maxWorkbookBytes {
			return nil, errors.New("a workbook may unpack to at most 1 GiB; save it as CSV")
		}
	}
	found := &findings{numbers: map[string]string{}, styles: map[columnStyle]bool{}}
	for _, part := range archive.File {
		if strings.HasSuffix(strings.ToLower(part.Name), "sharedstrings.xml") {
			found.textBytes = max(found.textBytes, part.FileInfo().Size())
		}
		if err := surveyPart(part, found); errors.Is(err, errUncomputed) {
			return nil, err
		} else if err != nil {
			return nil, fmt.Errorf(damaged, err)
		}
	}
	return found, nil
}

func surveyPart(part *zip.File, found *findings) error {
	r, err := part.Open()
	if err != nil {
		return err
	}
	defer r.Close()
	if name := strings.ToLower(part.Name); !strings.Contains(name, "worksheets") || !strings.HasSuffix(name, ".xml") {
		_, err := io.Copy(io.Discard, r) // for the checksum
		return err
	}
	var (
		element string
		cell    sheetCell
	)
	for d := xml.NewDecoder(r); ; {
		token, err := d.Token()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		switch token := token.(type) {
		case xml.StartElement:
			if element = token.Name.Local; element == "c" {
				cell = newSheetCell(token.Attr)
			}
			cell.formula = cell.formula || element == "f"
			cell.value = cell.value || element == "v" && !cell.numeric // text may be empty
		case xml.CharData:
			cell.value = cell.value || element == "v"
			if spelled := respell(string(token)); element == "v" && cell.numeric && spelled != "" {
				found.numbers[string(token)] = spelled
			}
			if element == "v" && cell.numeric && cell.style != "" {
				found.styles[columnStyle{strings.TrimRight(cell.name, "0123456789"), cell.style}] = true
			}
		case xml.EndElement:
			if element = ""; token.Name.Local == "c" && cell.formula && !cell.value {
				return fmt.Errorf("cell %q %w", cell.name, errUncomputed)
			}
		}
	}
}

type sheetCell struct {
	name, style             string
	numeric, formula, value bool
}

func newSheetCell(attributes []xml.Attr) sheetCell {
	cell := sheetCell{numeric: true}
	for _, a := range attributes {
		switch a.Name.Local {
		case "r":
			cell.name = a.Value
		case "s":
			cell.style = a.Value
		case "t":
			cell.numeric = a.Value == "n"
		}
	}
	return cell
}

// respell writes a whole number in plain digits however it was stored (1.0E7), and
// one with more digits than a spreadsheet keeps as it would show (1.2E+17), for
// [ID] to refuse. It returns "" for a value that is right as it is.
func respell(value string) string {
	if value == "" || !isDigits(value[:1]) || isDigits(value) && len(value) <= exactDigits {
		return ""
	}
	n, err := strconv.ParseFloat(value, 64)
	switch {
	case err != nil || n != math.Trunc(n):
		return ""
	case n < math.Pow10(exactDigits):
		return strconv.FormatFloat(n, 'f', 0, 64)
	}
	return strconv.FormatFloat(n, 'E', 5, 64)
}
