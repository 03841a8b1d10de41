package table

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
	"unicode/utf8"
)

var errLongRow = errors.New("it is longer than 1 MiB; look for a quote that is never closed, or missing line ends")

// CheckText reports bytes that were not text in the file's encoding.
func (f *File) CheckText(text []byte) error {
	switch {
	case bytes.IndexByte(text, 0) >= 0:
		return errors.New("it holds zero bytes, so the file is not text, or is UTF-16 without a byte-order mark; for that, give --encoding utf-16le")
	case f.converted && bytes.ContainsRune(text, utf8.RuneError):
		return errors.New("the text is not " + f.opts.Encoding + "; give another --encoding")
	case !utf8.Valid(text):
		return errors.New("the text is not UTF-8; give its encoding, such as --encoding gbk or --encoding windows-1252")
	}
	return nil
}

// LineScanner scans lines of up to [MaxRowBytes] that end in LF, CRLF or CR.
func LineScanner(r io.Reader) *bufio.Scanner {
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, 64<<10), MaxRowBytes)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		switch i := lineEnd(data); {
		case i < 0 && atEOF && len(data) > 0:
			return len(data), data, nil
		case i < 0, data[i] == '\r' && i+1 == len(data) && !atEOF:
			return 0, nil, nil
		case bytes.HasPrefix(data[i:], []byte("\r\n")):
			return i + 2, data[:i], nil
		default:
			return i + 1, data[:i], nil
		}
	})
	return lines
}

// lineEnd returns the index of the first CR or LF, or -1. It is several times as fast as bytes.IndexAny.
// It searches a piece at a time, or a file with no LF would be searched to its end for every line.
func lineEnd(data []byte) int {
	const pieceBytes = 512
	for start := 0; start < len(data); start += pieceBytes {
		line, _, found := bytes.Cut(data[start:min(start+pieceBytes, len(data))], []byte("\n"))
		if i := bytes.IndexByte(line, '\r'); i >= 0 {
			return start + i
		} else if found {
			return start + len(line)
		}
	}
	return -1
}

// delimited splits CSV and its kin. encoding/csv must either refuse a padded or
// stray quote or, being lazy, let an unclosed one swallow the rows after it.
type delimited struct {
	file      *File
	lines     *bufio.Scanner
	separator byte
	rowBytes  int
}

func (d *delimited) line() (string, error) {
	if d.lines.Scan() {
		if d.rowBytes += len(d.lines.Bytes()) + 1; d.rowBytes > MaxRowBytes {
			return "", errLongRow
		}
		return d.lines.Text(), d.file.CheckText(d.lines.Bytes())
	}
	switch err := d.lines.Err(); {
	case err == nil:
		return "", io.EOF
	case errors.Is(err, bufio.ErrTooLong):
		return "", errLongRow
	default:
		return "", err
	}
}

func (d *delimited) next(cells []string) ([]string, error) {
	d.rowBytes = 0
	rest, err := d.line()
	for more := err == nil; more; {
		var cell string
		if inner, quoted := strings.CutPrefix(strings.TrimLeft(rest, " \uFEFF"), `"`); quoted {
			if cell, rest, err = d.quoted(inner); err != nil {
				return nil, err
			}
		}
		tail := rest
		end := strings.IndexByte(rest, d.separator)
		if more = end >= 0; more {
			tail, rest = rest[:end], rest[end+1:]
		}
		switch {
		case cell == "":
			cell = tail
		case strings.TrimSpace(tail) == "":
		case strings.Contains(cell, "\n"):
			return nil, errors.New(`a quote opens here and is closed in the middle of a later row's cell; close or remove it`)
		default:
			cell = `"` + cell + `"` + tail // the quotes were part of the text
		}
		if cells = append(cells, cell); len(cells) > maxColumns {
			return nil, errors.New("it has more than 16,384 cells; give each row a line of its own")
		}
	}
	return cells, err
}

// quoted reads on from an opening quote, across lines if need be.
func (d *delimited) quoted(text string) (cell, rest string, err error) {
	var whole strings.Builder
	for {
		part, after, found := strings.Cut(text, `"`)
		closed := found && !strings.HasPrefix(after, `"`)
		if closed && whole.Len() == 0 {
			return part, after, nil
		}
		whole.WriteString(part)
		switch {
		case closed:
			return whole.String(), after, nil
		case found:
			whole.WriteByte('"')
			text = after[1:]
		default:
			whole.WriteByte('\n')
			if text, err = d.line(); errors.Is(err, io.EOF) {
				return "", "", errors.New("a quote opens here and is never closed; close or remove it")
			} else if err != nil {
				return "", "", err
			}
		}
	}
}
