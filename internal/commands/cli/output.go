package cli

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"os"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/mattn/go-isatty"

	"github.com/grantworker/grantworker/internal/operate"
)

// Linef writes one line to Stdout, whatever users' text is in it.
func (e *Env) Linef(format string, args ...any) { writeLine(e.Stdout, fmt.Sprintf(format, args...)) }

// Notef is [Env.Linef] for Stderr.
func (e *Env) Notef(format string, args ...any) { writeLine(e.Stderr, fmt.Sprintf(format, args...)) }

// Notes writes each of the notes with [Env.Notef].
func (e *Env) Notes(notes []string) {
	for _, note := range notes {
		writeLine(e.Stderr, note)
	}
}

func writeLine(w io.Writer, line string) { _, _ = fmt.Fprintln(w, operate.Printable(line)) }

// PrintJSON writes a report for --json.
func (e *Env) PrintJSON[Report any](report Report) error {
	text, err := json.Marshal(report, jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true), json.Deterministic(true))
	if err == nil {
		_, err = e.Stdout.Write(append(escapeUnseen(text), '\n'))
	}
	return err
}

// Conclude ends a command that exits with 1 if it found something wrong. It prints the
// report as JSON or calls printText, and then returns [ErrDiscrepancy] if wrong is set.
func (e *Env) Conclude[Report any](asJSON bool, report Report, printText func(), wrong bool) (err error) {
	if asJSON {
		err = e.PrintJSON(report)
	} else {
		printText()
	}
	if err == nil && wrong {
		return ErrDiscrepancy
	}
	return err
}

// JSONWriter is for JSON that is streamed, in pieces that end between two characters. It escapes as [PrintJSON] does.
type JSONWriter struct{ Out io.Writer }

func (w JSONWriter) Write(text []byte) (int, error) {
	if _, err := w.Out.Write(escapeUnseen(text)); err != nil {
		return 0, err
	}
	return len(text), nil
}

// escapeUnseen escapes what JSON allows in a string but a terminal acts on, such
// as C1 controls and the marks that reverse text. The values stay the same.
func escapeUnseen(text []byte) []byte {
	escaped := make([]byte, 0, len(text)+1)
	for _, r := range string(text) {
		if r <= '~' || strconv.IsGraphic(r) {
			escaped = utf8.AppendRune(escaped, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
	return escaped
}

// IsTerminal reports whether a person is watching w.
func IsTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && isatty.IsTerminal(f.Fd())
}
