package eventfile

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"regexp"
	"time"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/fieldhint"
	"github.com/grantworker/grantworker/internal/files/table"
)

var (
	// Either the file begins as JSON, or a line does after a faulty first one.
	jsonStart = regexp.MustCompile(`\A\s*(?:\{|"\{\s*\\"|\[\s*(?:[\[\]{"]|\d+\s*[,\]]))|[\r\n]\s*(?:\[\s*)?\{\s*"\w+"\s*:`)
	wrapper   = regexp.MustCompile(`"(\w+)"\s*:\s*\[\s*\{`)
	// Stray lines above an array, or above an object that spans lines.
	preamble = regexp.MustCompile(`\A(?:[^{\r\n]*[\r\n]){1,20}\s*(?:\[|\{\s*[\r\n])`)
	// The events themselves are judged by the worker's rules, field by field.
	lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

	errLongEvent = errors.New("it is longer than 1 MiB; give one event to a line, or a bare array of events")
)

func looksLikeJSON(f *table.File) bool {
	start, _ := f.Text.Peek(4096) // an error comes again with the next read
	return jsonStart.Match(start)
}

func (s *Set) readJSON(f *table.File) error {
	if f.Mapped() {
		return fmt.Errorf("%s is JSON, and --map is for the columns of tables; rename the fields, with jq for example", f.Name)
	}
	s.ignoresFields = f.IgnoresAny(func(name string) bool {
		return grants.FieldName(name) != "" || fieldhint.Of(name)&^fieldhint.OrderState != 0
	})
	start, _ := f.Text.Peek(f.Text.Size())
	start = bytes.TrimSpace(start)
	first, err := jsontext.NewDecoder(bytes.NewReader(start), lenient...).ReadValue()
	pretty := err == nil && bytes.ContainsAny(first, "\r\n") || bytes.HasPrefix(start, []byte("{\n")) || bytes.HasPrefix(start, []byte("{\r"))
	if pretty || start[0] == '[' {
		return s.readValues(f)
	}
	if preamble.Match(start) {
		return fmt.Errorf("%s begins with text that is not JSON, such as a comment or a code fence; delete that", f.Name)
	}
	return s.readLines(f)
}

func (s *Set) readLines(f *table.File) error {
	s.Unit = "line"
	lines, number := table.LineScanner(f.Text), 1
	for ; lines.Scan(); number++ {
		if number > maxRows {
			return fmt.Errorf("%s: %w", s.Name, errManyRows)
		}
		if line := bytes.TrimSpace(lines.Bytes()); len(line) > 0 && !bytes.HasPrefix(line, []byte("```")) && string(line) != "\x1a" {
			if err := s.addJSON(f, number, line); err != nil {
				return err
			}
		}
	}
	err := lines.Err()
	if errors.Is(err, bufio.ErrTooLong) {
		err = errLongEvent
	}
	return s.errorAt(number, err)
}

func (s *Set) errorAt(number int, err error) error {
	if err == nil {
		return nil
	}
	return errors.New(s.Describe(Problem{number, err.Error()}))
}

// readValues reads arrays of events, and events that span lines. Past a syntax
// error there is no telling where the next event begins, so that ends it.
func (s *Set) readValues(f *table.File) error {
	s.Unit = "event"
	input := &countingReader{Reader: f.Text}
	d := jsontext.NewDecoder(input, lenient...)
	for {
		var err error
		var value jsontext.Value
		input.sinceValue = 0
		if kind := d.PeekKind(); kind == '[' && d.StackDepth() == 0 || kind == ']' {
			_, err = d.ReadToken()
		} else if value, err = d.ReadValue(); err == nil {
			if err := s.addJSON(f, s.Rows+1, value); err != nil {
				return err
			}
		}
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			unread := d.UnreadBuffer()
			after := unread[min(max(syntax.ByteOffset-d.InputOffset(), 0), int64(len(unread))):]
			if errors.Is(err, io.ErrUnexpectedEOF) {
				return s.errorAt(s.Rows+1, errors.New("the JSON ends too early; the file may have been cut short"))
			}
			line := 1 + input.lines - bytes.Count(after, []byte("\n"))
			return fmt.Errorf("%s line %d: this is not JSON: %w", s.Name, line, syntax.Err)
		}
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case errors.Is(err, errLongEvent):
			return s.errorAt(s.Rows+1, errLongEvent)
		case err != nil:
			return s.errorAt(s.Rows+1, err)
		}
	}
}

// countingReader counts lines, and stops a value that has no end.
type countingReader struct {
	io.Reader
	lines, sinceValue int
}

func (m *countingReader) Read(p []byte) (int, error) {
	if m.sinceValue > table.MaxRowBytes {
		return 0, errLongEvent
	}
	n, err := m.Reader.Read(p[:min(len(p), 64<<10)])
	m.lines += bytes.Count(p[:n], []byte("\n"))
	m.sinceValue += n
	return n, err
}

func (s *Set) addJSON(f *table.File, number int, text []byte) error {
	if err := f.CheckText(text); err != nil {
		return s.errorAt(number, err)
	}
	if s.spool != nil {
		line := jsontext.Value(bytes.Clone(text))
		if bytes.ContainsAny(line, "\r\n") {
			_ = line.Compact(lenient...) // the decoder has checked it
		}
		s.spool.write(number, []string{string(line)})
	}
	event := text
	if s.ignoresFields {
		text = withoutIgnored(f, text)
	}
	e, err := grants.Parse(s.opts.Type, text)
	if fault, ok := errors.AsType[*grants.FieldError](err); ok && fault.Field == "deliver_at" {
		text = respellTime(text, "deliver_at", f.Clock())
		e, err = grants.Parse(s.opts.Type, text)
	}
	if err == nil && e.ValidUntil.IsZero() && e.Ambiguity(nil) != "" {
		// An event that stays ambiguous is known by its bytes, so it keeps them.
		if again := grants.Decode(s.opts.Type, respellTime(text, "valid_until", f.Clock())); !again.ValidUntil.IsZero() {
			e = again
		}
	}
	if err != nil {
		err = withAdvice(&e, err)
		if m := wrapper.FindSubmatch(text); m != nil && e.BusinessID() == "" && grants.FieldName(string(m[1])) == "" {
			err = fmt.Errorf("%w. If the events are the list under %q, take it out first: jq .%[2]s", err, m[1])
		} else if inside := envelope(text); inside != nil && e.UID == "" {
			err = inside
		}
	} else {
		err = cmp.Or(table.CheckIntact("the id", e.ID), table.CheckIntact("refund_id", e.RefundID), table.CheckIntact("the user", e.UID), table.CheckIntact("liker_uid", e.LikerUID))
	}
	if !s.chooseJSON(f, number, &e, event) {
		return nil
	}
	if doubt := e.Ambiguity(nil); err == nil && doubt != "" {
		s.doubts.ambiguous++
		s.doubts.firstAmbiguous = cmp.Or(s.doubts.firstAmbiguous, Problem{number, doubt})
	}
	return s.add(number, &e, err)
}

// respellTime rewrites an object's field as RFC 3339, if a table could hold it.
func respellTime(object []byte, field string, clock table.Clock) []byte {
	return rewrite(object, 0, func(name string, value jsontext.Value, depth int) jsontext.Value {
		if depth > 0 || grants.FieldName(name) != field {
			return value
		}
		if at, err := clock.Parse(textOf(value)); err == nil {
			return []byte(at.UTC().Format(`"` + time.RFC3339Nano + `"`))
		}
		return value
	})
}

// withoutIgnored leaves out an object's members that --ignore names, such as a product's type.
func withoutIgnored(f *table.File, object []byte) []byte {
	return rewrite(object, 0, func(name string, value jsontext.Value, _ int) jsontext.Value {
		if f.Ignores(name) {
			return []byte("null")
		}
		return value
	})
}
