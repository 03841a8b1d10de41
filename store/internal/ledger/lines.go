package ledger

import (
	"cmp"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// newLine is a line to insert. Its receipt is blank unless it is its entry's first.
type newLine struct {
	*decide.Line
	uid     string
	receipt *decide.Entry
}

func newLines(entries []*decide.Entry) []newLine {
	lines, blank := make([]newLine, 0, len(entries)), &decide.Entry{LineCount: 1}
	for _, e := range entries {
		for _, l := range e.Lines {
			switch {
			case l.Stored:
			case l.Number == 0:
				lines = append(lines, newLine{l, e.UID, e})
			default:
				lines = append(lines, newLine{l, e.UID, blank})
			}
		}
	}
	return lines
}

// asked is null for an order that asked for just what its first line gave.
func (l newLine) asked() pgtype.Text {
	asked := l.receipt.Asked
	if l.Number > 0 || l.Purpose != "" || len(asked) == 1 && asked[0] == (grants.Line{ItemID: l.ItemID, Quantity: l.Quantity}) {
		return pgtype.Text{}
	}
	return pgtype.Text{String: asked.String(), Valid: true}
}

func (l newLine) answer() decide.Answer {
	if l.receipt.Answer == nil {
		return decide.Answer{}
	}
	return *l.receipt.Answer
}

// queueLines inserts the lines. If another transaction has taken the place of one,
// the unique index fails this one. That is what makes everything happen once.
func queueLines(t *pg.Tx, lines []newLine) {
	for _, l := range lines {
		if l.Quantity > 0 {
			t.ChangedUsers = append(t.ChangedUsers, l.uid)
		}
	}
	in := &pg.Insert[newLine]{Table: "grantworker.ledger", Rows: lines}
	number := func(name string, field func(newLine) pgtype.Int8) { pg.Fill(in, name, "bigint", field) }
	text := func(name string, field func(newLine) pgtype.Text) { pg.Fill(in, name, "text", field) }
	instant := func(name string, field func(newLine) pgtype.Timestamptz) { pg.Fill(in, name, "timestamptz", field) }

	pg.Fill(in, "business_id", "text", func(l newLine) string { return l.BusinessID })
	pg.Fill(in, "source", "integer", func(l newLine) int32 { return l.Source })
	pg.Fill(in, "line", "integer", func(l newLine) int32 { return l.Number })
	pg.Fill(in, "uid", "text", func(l newLine) string { return l.uid })
	pg.Fill(in, "item_id", "bigint", func(l newLine) int64 { return l.ItemID })
	pg.Fill(in, "quantity", "bigint", func(l newLine) int64 { return l.Quantity })
	instant("settled_at", func(l newLine) pgtype.Timestamptz { return pgtype.Timestamptz{Time: l.At, Valid: true} })

	instant("past_at", func(l newLine) pgtype.Timestamptz {
		if l.Remaining > 0 {
			return pgtype.Timestamptz{}
		}
		return pgtype.Timestamptz{Time: l.At, Valid: true}
	})
	number("remaining", func(l newLine) pgtype.Int8 { return pgtype.Int8{Int64: l.Remaining, Valid: l.IsRow()} })
	number("revoked", func(l newLine) pgtype.Int8 { return pg.Int(l.Revoked) })

	text("purpose", func(l newLine) pgtype.Text { return pg.Text(l.Purpose) })
	number("drawn_source", func(l newLine) pgtype.Int8 { return pg.Int(l.From.Source) })
	text("drawn_id", func(l newLine) pgtype.Text { return pg.Text(l.From.BusinessID) })

	text("asked", newLine.asked)
	text("reason", func(l newLine) pgtype.Text {
		return pg.Text(cmp.Or(string(l.receipt.Reason), string(l.answer().Denial)))
	})
	pg.Fill(in, "imported", "boolean", func(l newLine) bool { return l.receipt.Imported })
	number("last_line", func(l newLine) pgtype.Int8 { return pg.Int(l.receipt.LineCount - 1) })
	number("catalog_version", func(l newLine) pgtype.Int8 { return pg.Int(l.receipt.CatalogVersion) })
	instant("received_at", func(l newLine) pgtype.Timestamptz { return pg.Time(l.receipt.ReceivedAt) })
	instant("refunded_at", func(l newLine) pgtype.Timestamptz { return pg.Time(l.receipt.RefundedAt) })
	number("fingerprint", func(l newLine) pgtype.Int8 { return pg.Int(l.answer().Fingerprint) })
	number("balance", func(l newLine) pgtype.Int8 { return pg.Int(l.answer().Remaining) })
	in.Queue(t)
}

// queueRowChanges takes from stored backpack rows what the plan drew on them. A row
// that has changed since it was read is missed, which fails the transaction.
func queueRowChanges(t *pg.Tx, rows []*decide.Line) {
	if len(rows) == 0 {
		return
	}
	slices.SortFunc(rows, func(a, b *decide.Line) int { return cmp.Or(a.Compare(b.Boundary), cmp.Compare(a.Number, b.Number)) })
	t.Queue(`
		with changed as (
			update grantworker.ledger l set remaining = c.remaining, past_at = case when c.remaining = 0 then l.settled_at end,
				revoked = coalesce(nullif(c.revoked, 0), l.revoked)
			from unnest($1::integer[], $2::text[], $3::integer[], $4::bigint[], $5::bigint[], $6::bigint[]) c (source, id, line, drawn, remaining, revoked),
				lateral (select ctid from grantworker.ledger
					where source = c.source and business_id = c.id and line = c.line and remaining = c.remaining + c.drawn offset 0 for no key update) locked
			where l.ctid = locked.ctid returning 1)
		select grantworker.expect_rows(count(*), cardinality($1)) from changed`,
		pg.Column(rows, func(l *decide.Line) int32 { return l.Source }),
		pg.Column(rows, func(l *decide.Line) string { return l.BusinessID }),
		pg.Column(rows, func(l *decide.Line) int32 { return l.Number }),
		pg.Column(rows, func(l *decide.Line) int64 { return l.Drawn }),
		pg.Column(rows, func(l *decide.Line) int64 { return l.Remaining }),
		pg.Column(rows, func(l *decide.Line) int64 { return l.Revoked }))
}
