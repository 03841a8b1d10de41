package eventfile

import (
	"cmp"
	"encoding/json/jsontext"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/files/table"
)

// shape lists the columns that a type reads, of which the first few must exist.
// What their values may be is for [grants.Parse] to say.
type shape struct {
	fields   []string
	required int
}

var (
	shapes = map[string]shape{
		grants.TypePurchase:     {[]string{"order_id", "uid", "item_id", "sku", "quantity", "deliver_at", "valid_until", "type"}, 3},
		grants.TypeCampaign:     {[]string{"campaign", "uid", "item_id", "sku", "quantity", "deliver_at", "valid_until", "type"}, 3},
		grants.TypeRegistration: {[]string{"uid", "name", "deliver_at", "type"}, 1},
		grants.TypeLike:         {[]string{"message_id", "author_uid", "liker_uid", "like_count", "deliver_at", "type"}, 2},
		grants.TypeReversal:     {[]string{"order_id", "id", "refund_id", "uid", "source", "deliver_at", "type"}, 0},
		// An amount is read so that it stops a refund that does not say how many units it covers.
		grants.TypeRefund: {[]string{"order_id", "id", "refund_id", "uid", "source", "item_id", "sku", "quantity", "amount", "deliver_at", "type"}, 0},
	}
	declaredShape = shape{[]string{"id", "uid", "item_id", "sku", "quantity", "deliver_at", "valid_until", "type"}, 3}
)

// builtIn reports whether a type exists without the catalog declaring it.
func builtIn(typ string) bool { return shapes[typ].fields != nil }

// TypeName gives a built-in type its proper spelling: "Purchase" is "purchase".
func TypeName(typ string) string {
	if lower := strings.ToLower(typ); builtIn(lower) {
		return lower
	}
	return typ
}

func shapeOf(typ string) shape {
	if builtIn(typ) {
		return shapes[typ]
	}
	return declaredShape
}

func layoutFor(typ string) table.Layout {
	layout := table.Layout{Field: grants.FieldName, Instead: map[string]string{"item_id": "sku"}}
	if typ == "" {
		return layout
	}
	shape := shapeOf(typ)
	layout.Required, layout.Field = shape.fields[:shape.required], func(name string) string {
		if field := grants.FieldName(name); slices.Contains(shape.fields, field) {
			return field
		}
		return ""
	}
	return layout
}

// rowReader turns a row into a JSON object, so that tables and JSON are judged
// by the same code.
type rowReader struct {
	*table.Reader
	json []byte
	// used gathers the fields of the types met so far.
	used []string
	// columns are those of the last row's type.
	typ     string
	columns []column
	// line holds the columns that tell one line of an order from another.
	line [3]int
	// id is the column of the order's id, if its rows may leave the user out.
	id int
}

type column struct {
	field string
	index int
}

func (s *Set) readTable(f *table.File) error {
	rows, err := f.Rows(layoutFor(s.opts.Type))
	if err != nil {
		return err
	}
	typeColumn := rows.Column("type")
	if s.opts.Type == "" && typeColumn < 0 {
		return fmt.Errorf("%s has no type column; say what its rows are, as in --type purchase", f.Name)
	}
	s.header, s.doubts.quantityMapped = rows.Header, rows.Mapped("quantity")
	r := rowReader{Reader: rows, typ: "?", line: [...]int{rows.Column("item_id"), rows.Column("sku"), rows.Column("quantity")}}
	chosen, watched, err := s.watchColumns(rows)
	if err != nil {
		return err
	}
	var above grants.Event
	quantityColumn, unnumbered := rows.Column("quantity"), 0
	for row, err := range rows.All() {
		if err != nil {
			return err
		}
		typ := cmp.Or(s.opts.Type, TypeName(row.Cell(typeColumn)))
		if typ == "" && above.ID != "" && above.NamesItems() && above.ID == row.Cell(rows.Column(shapeOf(above.Type).fields[0])) {
			typ = above.Type
		}
		e, problem := r.event(typ, row)
		s.spool.write(row.Number, row.Cells)
		// The cells of a row that is out of place may be under the wrong names.
		if row.Err == nil && len(chosen)+len(watched) > 0 {
			var v matches
			for i, column := range chosen {
				s.filter.test(&v, i, row.Cell(column))
			}
			if !s.choose(row.Number, &e, v, r.lineOf(row)) {
				above = e
				continue
			}
			continues := v.filled != s.filter.all() || e.ID != "" && e.ID == above.ID
			for _, w := range watched {
				if cell := row.Cell(w.column); !table.IsNull(cell) || !continues {
					w.see(&e, cell)
				}
			}
		}
		if problem != nil {
			s.withholdNeighbours(&r, row, e, &above)
		}
		if e.BusinessID() != "" {
			above = e
		}
		if len(e.Items) > 0 && table.IsNull(row.Cell(quantityColumn)) {
			unnumbered++
		}
		if err := s.add(row.Number, &e, cmp.Or(row.Err, problem)); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(s.types, func(typ string) bool { return (&grants.Event{Type: typ}).NamesItems() }) {
		s.doubts.columns = rows.CheckUnread("amount")
	}
	s.Notes, s.MarkedIDs = rows.Notes(r.used...), rows.Marked("order_id") || rows.Marked("id")
	s.noteUnnumbered(unnumbered, quantityColumn)
	return nil
}

func (s *Set) noteUnnumbered(rows, quantityColumn int) {
	if rows > 0 && quantityColumn >= 0 {
		s.Notes = append(s.Notes, fmt.Sprintf("Rows with an empty quantity count as 1, and the file has %d.", rows))
	} else if rows > 0 {
		s.Notes = append(s.Notes, "No column is read as quantity, so each row counts as 1. If there is one, give --map quantity=COLUMN.")
	}
}

// lineOf says what a row gives, as far as a filter needs to know. A refund's
// row may give its quantity with a minus.
func (r *rowReader) lineOf(row table.Row) lineText {
	line := lineText{row.Cell(r.line[0]), row.Cell(r.line[1]), strings.TrimPrefix(row.Cell(r.line[2]), "-")}
	if table.IsNull(line.item) && table.IsNull(line.sku) {
		return lineText{}
	}
	return line
}

// withholdNeighbours withholds the orders that a faulty row may belong to, when its
// own type or id does not say.
func (s *Set) withholdNeighbours(r *rowReader, row table.Row, e grants.Event, above *grants.Event) {
	noteFaultyOrder := func(e *grants.Event) {
		if o, ok := orderOf(e); ok {
			s.noteFaultyOrder(o, row.Number)
		}
	}
	// Merged cells, and some shops' exports, name an order only in its first row.
	if e.BusinessID() == "" && r.lineOf(row) != (lineText{}) && (e.UID == "" || e.UID == above.UID) {
		noteFaultyOrder(above)
	}
	// A separator too many or too few, further left, has moved the id.
	at, shift := r.Column("order_id"), len(row.Cells)-len(r.Header)
	if at < 0 || row.Err == nil {
		shift = 0
	}
	for i := at + min(shift, 0); i <= at+max(shift, 0); i++ {
		noteFaultyOrder(&grants.Event{Type: grants.TypePurchase, ID: row.Cell(i)})
	}
}

func (r *rowReader) use(typ string) {
	r.typ, r.columns = typ, r.columns[:0]
	if r.id = -1; r.Column("uid") >= 0 && (typ == grants.TypePurchase || !builtIn(typ)) {
		r.id = r.Column(shapeOf(typ).fields[0])
	}
	// A SKU beside an item id is ignored, so a shop's own "Item ID" must not outdo a --map.
	bySKU := r.Mapped("sku") && r.Column("sku") >= 0 && !r.Mapped("item_id")
	for _, field := range shapeOf(typ).fields {
		if index := r.Column(field); index >= 0 && (field != "item_id" || !bySKU) {
			r.columns = append(r.columns, column{field, index})
			if !slices.Contains(r.used, field) {
				r.used = append(r.used, field)
			}
		}
	}
}

// event reads a row. A faulty one still gives whichever of its ids are sound.
func (r *rowReader) event(typ string, row table.Row) (grants.Event, error) {
	if typ != r.typ {
		r.use(typ)
	}
	var first error
	lacksUID, hasItem := false, false
	r.json = append(r.json[:0], `{"v":1`...)
	for _, c := range r.columns {
		if table.IsNull(row.Cell(c.index)) {
			lacksUID = lacksUID || c.field == "uid" && row.Cell(r.id) != ""
		} else if c.field != "sku" || !hasItem {
			hasItem = hasItem || c.field == "item_id"
			sound := len(r.json)
			r.json = append(append(append(r.json, `,"`...), c.field...), `":`...)
			if err := r.appendValue(c.field, &row.Cells[c.index]); err != nil {
				r.json, first = r.json[:sound], cmp.Or(first, err)
			}
		}
	}
	if lacksUID { // Another row may give it, so a stand-in lets the rest be checked.
		r.json = append(r.json, `,"uid":0`...)
	}
	r.json = append(r.json, '}')
	e, err := grants.Parse(typ, r.json)
	if lacksUID {
		e.UID = ""
	}
	// Of the columns that are read, only these two can leave a doubt.
	if doubtful := err == nil && e.Ambiguity(nil) != ""; doubtful && e.Amends() {
		err = &grants.FieldError{Field: "amount", Problem: "does not say how many units are refunded; give item_id or sku, and quantity"}
	} else if doubtful {
		err = &grants.FieldError{Field: "valid_until", Problem: "is outside the years 1970 to 9999"}
	}
	if first != nil || err != nil {
		return e, r.locate(&e, cmp.Or(first, withAdvice(&e, err)))
	}
	return e, row.Err
}

func (r *rowReader) appendValue(field string, cell *string) (err error) {
	text := *cell
	switch field {
	case "item_id", "quantity", "like_count":
		n, err := table.WholeNumber(field, text)
		r.json = strconv.AppendInt(r.json, n, 10)
		return err
	case "deliver_at", "valid_until":
		// A withheld row goes to CSV, where a workbook's number for a day means nothing.
		*cell = r.TimeText(text)
		at, err := r.Time(field, *cell)
		if err != nil {
			return err
		}
		text = at.UTC().Format(time.RFC3339Nano)
	case "type":
		text = TypeName(text)
	case "name", "amount":
	default:
		text, err = table.ID(field, text)
	}
	r.json, _ = jsontext.AppendQuote(r.json, text) // the reader has checked that it is UTF-8
	return err
}
