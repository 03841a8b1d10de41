package ledger

import (
	"cmp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// A record is a line as it is written. Its receipt is blank unless the line is the first
// of an entry that the plan writes.
type record struct {
	*decide.Line
	uid     string
	receipt *decide.Entry
}

var blank = &decide.Entry{LineCount: 1, Revision: 1}

// records returns a plan's new lines and its changed ones, each in the order of their places.
func records(plan *decide.Plan) (added, changed []record) {
	added = make([]record, 0, len(plan.Entries))
	for _, e := range plan.Entries {
		for _, l := range e.Lines {
			r := record{l, e.UID, blank}
			if l.Number == 0 {
				r.receipt = e
			}
			// A refund that came before its order may have named no user.
			if l.Version == 0 {
				added = append(added, r)
			} else if l.Number == 0 || l.UID != e.UID {
				changed = append(changed, r)
			}
		}
	}
	for _, row := range plan.Rows {
		if row.Version != 0 && (row.Number > 0 || !plan.Settles(row.Boundary)) {
			changed = append(changed, record{row, row.UID, blank})
		}
	}
	slices.SortStableFunc(changed, func(a, b record) int { return a.Compare(b.Place) })
	return added, slices.CompactFunc(changed, func(a, b record) bool { return a.Place == b.Place })
}

// asked is null for an order that asked for just what its first line gave.
func (r record) asked() pgtype.Text {
	switch asked := r.receipt.Asked; {
	case r.Amendment != nil:
		return pg.Text(r.Amendment.Items.String())
	case r.Number > 0, r.Purpose != "", len(asked) == 1 && asked[0] == grants.Line{ItemID: r.ItemID, Quantity: r.Quantity}:
		return pgtype.Text{}
	}
	return pgtype.Text{String: r.receipt.Asked.String(), Valid: true}
}

// countsAt is null where it is the time that the line has anyway.
func (r record) countsAt() pgtype.Timestamptz {
	at := cmp.Or(r.receipt.CountsAt, r.CountsAt)
	if at.Equal(cmp.Or(r.receipt.ReceivedAt, r.At)) {
		return pgtype.Timestamptz{}
	}
	return pg.Time(at)
}

// endsAt keeps the event's own end on the receipt of an order that has no row.
func (r record) endsAt() pgtype.Timestamptz {
	if r.IsRow() {
		return pg.Time(r.EndsAt)
	}
	return pg.Time(r.receipt.ValidUntil)
}

func (r record) pastAt() pgtype.Timestamptz {
	if r.Remaining > 0 {
		return pgtype.Timestamptz{}
	}
	return pgtype.Timestamptz{Time: r.At, Valid: true}
}

func (r record) answer() *decide.Answer { return cmp.Or(r.receipt.Answer, &noAnswer) }

func (r record) amendment() *decide.Amendment { return cmp.Or(r.Amendment, &noAmendment) }

var (
	noAnswer    decide.Answer
	noAmendment decide.Amendment
)

// columns are records on their way to the ledger. A zero is stored as null.
type columns struct{ pg.Columns[record] }

func (c *columns) number(name string, field func(record) int64) {
	c.Fill(name, "bigint", func(r record) pgtype.Int8 { return pg.Int(field(r)) })
}

func (c *columns) text(name string, field func(record) string) {
	c.Fill(name, "text", func(r record) pgtype.Text { return pg.Text(field(r)) })
}

func (c *columns) time(name string, field func(record) pgtype.Timestamptz) {
	c.Fill(name, "timestamptz", field)
}

// rowState adds what can change of a backpack row.
func (c *columns) rowState() {
	c.Fill("remaining", "bigint", func(r record) pgtype.Int8 { return pgtype.Int8{Int64: r.Remaining, Valid: r.IsRow()} })
	c.time("past_at", record.pastAt)
	c.number("revoked", func(r record) int64 { return r.Revoked })
	c.number("expired", func(r record) int64 { return r.Expired })
	c.number("refunded", func(r record) int64 { return r.Refunded })
	c.time("ends_at", record.endsAt)
	c.number("pass_time", func(r record) int64 { return r.PassTime.Microseconds() })
}

// receiptState adds what can change of a receipt.
func (c *columns) receiptState() {
	c.Fill("item_id", "bigint", func(r record) int64 { return r.ItemID })
	c.Fill("asked", "text", record.asked)
	c.text("bundles", func(r record) string { return r.receipt.Bundles.String() })
	c.text("reason", func(r record) string { return cmp.Or(string(r.receipt.Reason), string(r.answer().Denial)) })
	c.text("detail", func(r record) string { return r.receipt.Detail })
	c.time("counts_at", record.countsAt)
	c.time("refunded_at", func(r record) pgtype.Timestamptz { return pg.Time(r.receipt.RefundedAt) })
	c.Fill("partly", "boolean", func(r record) bool { return r.receipt.Partly })
	c.Fill("imported", "boolean", func(r record) bool { return r.receipt.Imported })
	c.number("last_line", func(r record) int64 { return int64(r.receipt.LineCount - 1) })
	c.number("changes", func(r record) int64 { return int64(r.receipt.Revision - 1) })
	c.number("catalog_version", func(r record) int64 { return int64(r.receipt.CatalogVersion) })
}

func (c *columns) user() { c.Fill("uid", "text", func(r record) string { return r.uid }) }

// queueNewLines inserts the lines. If another transaction has taken the place of one,
// the unique index fails this one. That is what makes everything happen once.
func queueNewLines(t *pg.Tx, lines []record) {
	if len(lines) == 0 {
		return
	}
	for _, l := range lines {
		if l.Quantity != 0 {
			t.ChangedUsers = append(t.ChangedUsers, l.uid)
		}
	}
	c := columns{pg.Columns[record]{Rows: lines, Sparse: true}}
	c.Fill("business_id", "text", func(r record) string { return r.BusinessID })
	c.Fill("source", "integer", func(r record) int32 { return r.Source })
	c.Fill("line", "integer", func(r record) int32 { return r.Number })
	c.user()
	c.rowState()
	c.receiptState()
	c.Fill("quantity", "bigint", func(r record) int64 { return r.Quantity })
	c.time("settled_at", func(r record) pgtype.Timestamptz { return pgtype.Timestamptz{Time: r.At, Valid: true} })
	c.time("received_at", func(r record) pgtype.Timestamptz { return pg.Time(r.receipt.ReceivedAt) })
	c.number("lasts", func(r record) int64 { return r.Lasts.Microseconds() })
	c.text("purpose", func(r record) string { return string(r.Purpose) })
	c.number("drawn_source", func(r record) int64 { return int64(r.From.Source) })
	c.text("drawn_id", func(r record) string { return r.From.BusinessID })
	c.text("act", func(r record) string { return string(r.amendment().Act) })
	c.text("refund_id", func(r record) string { return r.amendment().RefundID })
	c.number("fingerprint", func(r record) int64 { return r.answer().Fingerprint })
	c.number("balance", func(r record) int64 { return r.answer().Remaining })
	query, names, args := c.Select()
	t.Queue(`insert into grantworker.ledger (`+strings.Join(names, ", ")+`) `+query, args...)
}

// queueChangedLines brings stored rows and receipts up to date. A line that another
// transaction has changed since it was read has another xmin, and fails this one. The
// condition is worded so that Postgres cannot join by it, and takes the lines in their order.
func queueChangedLines(t *pg.Tx, lines []record) {
	if len(lines) == 0 {
		return
	}
	c := columns{pg.Columns[record]{Rows: lines}}
	c.Fill("version", "xid", func(r record) uint32 { return r.Version })
	c.Fill("address", "tid", func(r record) pgtype.TID {
		return pgtype.TID{BlockNumber: uint32(r.Address >> 16), OffsetNumber: uint16(r.Address), Valid: true} //nolint:gosec // It was packed from these.
	})
	var sets []string
	set := func(fill func(), value string) {
		before := len(c.Names)
		fill()
		for _, name := range c.Names[before:] {
			sets = append(sets, name+" = "+strings.ReplaceAll(value, "@", name))
		}
	}
	set(c.rowState, "c.@")
	if isReceipt := func(r record) bool { return r.receipt != blank }; slices.ContainsFunc(lines, isReceipt) {
		c.Fill("only_a_row", "boolean", func(r record) bool { return !isReceipt(r) })
		set(c.user, "c.@")
		set(c.receiptState, "case when only_a_row then l.@ else c.@ end")
	}
	query, _, args := c.Select()
	t.Queue(`
		with changed as (
			update grantworker.ledger l set `+strings.Join(sets, ", ")+`
			from (`+query+`) c where l.ctid = c.address and (l.xmin <> c.version) is false returning 1)
		select grantworker.expect_rows(count(*), cardinality($1)) from changed`, args...)
}
