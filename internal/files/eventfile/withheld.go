package eventfile

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"os"
	"strconv"

	"github.com/grantworker/grantworker/internal/files/table"
)

// reasonColumn comes first, so that a row with too many cells keeps them last.
const reasonColumn = "withheld_because"

// spool keeps every row as it came, since which are withheld is known only at
// the end, and a pipe cannot be read again. A nil spool keeps nothing.
type spool struct {
	file *os.File
	rows *csv.Writer
	row  []string
}

func newSpool() (*spool, error) {
	file, err := os.CreateTemp("", "publisher-")
	if err != nil {
		return nil, fmt.Errorf("keep the rows that may be withheld: %w; set TMPDIR to a folder that can be written to", err)
	}
	_ = os.Remove(file.Name()) // so that not even a kill leaves it behind
	return &spool{file: file, rows: csv.NewWriter(file)}, nil
}

func (s *spool) write(number int, cells []string) {
	if s != nil {
		s.row = append(append(s.row[:0], strconv.Itoa(number)), cells...)
		_ = s.rows.Write(s.row) // the writer keeps its error
	}
}

func (s *spool) close() {
	if s != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
}

// WithheldExtension suits what [Set.WriteWithheld] writes.
func (s *Set) WithheldExtension() string {
	if s.header == nil {
		return ".jsonl"
	}
	return ".csv"
}

// WriteWithheld writes the withheld rows in a form that can be corrected and read
// again: JSON Lines, or CSV that a spreadsheet neither runs nor rounds.
func (s *Set) WriteWithheld(to io.Writer) error {
	s.spool.rows.Flush()
	_, err := s.spool.file.Seek(0, io.SeekStart)
	if err = cmp.Or(s.spool.rows.Error(), err); err != nil {
		return err
	}
	kept := csv.NewReader(s.spool.file)
	kept.FieldsPerRecord, kept.ReuseRecord = -1, true

	w := bufio.NewWriter(to) // keeps its first error for Flush
	write := func(_ string, cells []string) { _, _ = w.WriteString(cells[0] + "\n") }
	if s.header != nil {
		_, _ = w.WriteString("\uFEFF") // without which Excel does not read UTF-8
		write = func(reason string, cells []string) {
			if s.header[0] == reasonColumn {
				cells = cells[1:]
			}
			writeCells(w, append([]string{reason}, cells...))
		}
		write(reasonColumn, s.header)
	}
	for rest := s.Withheld; len(rest) > 0; {
		row, err := kept.Read()
		if err != nil {
			return err
		}
		if row[0] == strconv.Itoa(rest[0].Row) {
			write(fmt.Sprintf("row %d: %s", rest[0].Row, rest[0].Text), row[1:])
			rest = rest[1:]
		}
	}
	return w.Flush()
}

func writeCells(w *bufio.Writer, cells []string) {
	for i, cell := range cells {
		cells[i] = table.Escape(cell)
	}
	_ = csv.NewWriter(w).Write(cells) // it adopts w as its buffer
}
