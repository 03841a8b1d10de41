// Package table reads rows from files as people export them: CSV, TSV and xlsx,
// gzipped or not. What is ambiguous is an error that names the row and the way
// out, never a guess.
package table

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"
	_ "time/tzdata" // --timezone must work in an image without zone files

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits on a file, all measured after unpacking.
const (
	MaxRowBytes      = 1 << 20
	maxColumns       = 16_384
	maxTextBytes     = 8 << 30
	maxWorkbookBytes = 1 << 30
)

// Options are the flags of every command that reads a table. Embed them in the
// command's grammar.
type Options struct {
	Map       map[string]string `placeholder:"FIELD=COLUMN" mapsep:"none" help:"Read a field from a column of another name, such as uid=Buyer. FIELD= ignores the field's column. May be repeated."`
	Ignore    []string          `placeholder:"COLUMN" sep:"none" help:"Do not read this column, whatever it is called. May be repeated."`
	Sheet     string            `placeholder:"NAME" help:"The sheet to read, if several have the fields."`
	Encoding  string            `placeholder:"NAME" help:"The encoding of text that is not UTF-8, such as gbk, shift_jis or windows-1252."`
	Timezone  string            `placeholder:"ZONE" help:"The zone of times that name none, such as UTC, Asia/Shanghai or +08:00."`
	DateOrder DateOrder         `enum:",dmy,mdy" default:"" placeholder:"dmy|mdy" help:"Whether a date such as 06/02/2027 has its day or its month first."`
}

// Validate reports a flag that cannot be used.
func (o Options) Validate() error {
	_, encodingErr := o.encoding()
	_, zoneErr := o.Clock()
	return cmp.Or(encodingErr, zoneErr)
}

func (o Options) encoding() (encoding.Encoding, error) {
	enc, err := htmlindex.Get(cmp.Or(o.Encoding, "utf-8"))
	if err != nil {
		return nil, fmt.Errorf("--encoding %q is unknown; try gbk, big5, shift_jis, euc-kr, windows-1252 or utf-16le", o.Encoding)
	}
	if enc == unicode.UTF8 {
		return encoding.Nop, nil // its decoder would paper over bad bytes
	}
	return enc, nil
}

// Clock returns what --timezone and --date-order say.
func (o Options) Clock() (Clock, error) {
	zone, err := o.zone()
	return Clock{zone, o.DateOrder}, err
}

func (o Options) zone() (*time.Location, error) {
	if o.Timezone == "" {
		return nil, nil
	}
	if t, err := time.Parse("-07:00", o.Timezone); err == nil {
		_, offset := t.Zone()
		return time.FixedZone(o.Timezone, offset), nil
	}
	zone, err := time.LoadLocation(o.Timezone)
	if err != nil {
		return nil, fmt.Errorf("--timezone %q is unknown; give a name such as UTC or Asia/Shanghai, or an offset such as +08:00", o.Timezone)
	}
	return zone, nil
}

// File is an open input, which can be read once: as [File.Rows], [File.List]
// or, unless it is a workbook, [File.Text].
type File struct {
	// Name is what messages call the file.
	Name string
	// Text is the content in UTF-8, and nil for a workbook.
	Text *bufio.Reader

	opts  Options
	clock Clock
	// converted is whether --encoding is at work, which marks bad bytes with U+FFFD.
	converted bool
	book      *workbook
	disk      *os.File
}

// Open opens a path or, for "-", stdin. The content decides the format, whatever
// the file is called. Every error of this package begins with the file's name.
func Open(path string, stdin io.Reader, opts Options) (*File, error) {
	f := &File{Name: "standard input", opts: opts}
	if path != "-" {
		disk, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		f.Name, f.disk, stdin = path, disk, disk
	}
	if err := f.unpack(stdin); err != nil {
		f.Close()
		return nil, fmt.Errorf("%s: %w", f.Name, err)
	}
	return f, nil
}

func (f *File) unpack(r io.Reader) error {
	enc, err := f.opts.encoding()
	if err != nil {
		return err
	}
	if f.clock, err = f.opts.Clock(); err != nil {
		return err
	}
	raw := bufio.NewReader(r)
	if begins(raw, "\x1f\x8b") {
		unzipped, err := gzip.NewReader(raw)
		if err != nil {
			return fmt.Errorf("the gzip header is damaged: %w", err)
		}
		raw = bufio.NewReader(unzipped)
	}
	switch {
	case begins(raw, "PK\x03\x04"):
		f.book, err = openWorkbook(&limitedReader{raw, maxWorkbookBytes, "a workbook may be at most 1 GiB; save it as CSV"})
		return err
	case begins(raw, "\xd0\xcf\x11\xe0"):
		return errors.New("this is an old .xls workbook, or one with a password; save it as .xlsx or CSV, without a password")
	case f.opts.Sheet != "":
		return errors.New("--sheet is for xlsx workbooks, and this is text")
	}
	text := transform.NewReader(&limitedReader{raw, maxTextBytes, "a file may be at most 8 GiB; split it"}, unicode.BOMOverride(enc.NewDecoder()))
	f.Text, f.converted = bufio.NewReaderSize(text, sampleBytes), enc != encoding.Nop
	return nil
}

func begins(r *bufio.Reader, magic string) bool {
	start, _ := r.Peek(len(magic)) // an error comes again with the next read
	return bytes.Equal(start, []byte(magic))
}

// Clock reads the file's times.
func (f *File) Clock() Clock { return f.clock }

// Ignores reports whether --ignore names a column, or a field of JSON.
func (f *File) Ignores(name string) bool {
	return f.IgnoresAny(func(ignored string) bool { return Fold(ignored) == Fold(name) })
}

// IgnoresAny reports whether a name that --ignore gives passes a test.
func (f *File) IgnoresAny(test func(name string) bool) bool {
	return slices.ContainsFunc(f.opts.Ignore, test)
}

// Mapped reports whether --map was given.
func (f *File) Mapped() bool { return len(f.opts.Map) > 0 }

// Close releases the file, and a workbook's temporary files.
func (f *File) Close() {
	if f.book != nil {
		f.book.close()
	}
	if f.disk != nil {
		_ = f.disk.Close()
	}
}

// limitedReader fails where io.LimitReader would quietly end. Its first error is
// final, so that a look ahead cannot swallow it.
type limitedReader struct {
	io.Reader
	left    int64
	failure string
}

func (b *limitedReader) Read(p []byte) (int, error) {
	if b.left < 0 {
		return 0, errors.New(b.failure)
	}
	n, err := b.Reader.Read(p)
	b.left -= int64(n)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("the compressed data ends too early; copy the file again")
	}
	if err != nil && !errors.Is(err, io.EOF) {
		b.left, b.failure = -1, err.Error()
	}
	return n, err
}
