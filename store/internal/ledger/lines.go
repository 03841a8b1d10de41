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
	if len(lines) == 0 {
		return
	}
	for _, l := range lines {
		if l.Quantity > 0 {
			t.ChangedUsers = append(t.ChangedUsers, l.uid)
		}
	}
	t.Queue(`
		insert into grantworker.ledger (source, business_id, uid, item_id, quantity, line, settled_at, remaining, revoked,
			purpose, drawn_source, drawn_id, last_line, catalog_version, received_at, refunded_at, imported, reason, asked, fingerprint, balance)
		select source, id, uid, item, quantity, coalesce(line, 0), coalesce(at, $1),
			case when item > 0 and coalesce(purpose, '') = '' then quantity - coalesce(drawn, 0) end, nullif(revoked, 0),
			nullif(purpose, ''), nullif(drawn_source, 0), nullif(drawn_id, ''), nullif(last_line, 0),
			case when coalesce(line, 0) = 0 and coalesce(purpose, '') = '' then $2::integer end, received, refunded, coalesce(imported, false),
			nullif(reason, ''), asked, nullif(fingerprint, 0), nullif(balance, 0)
		from (select unnest($3::integer[]) source, unnest($4::text[]) id, unnest($5::text[]) uid, unnest($6::bigint[]) item,
			unnest($7::bigint[]) quantity, unnest($8::integer[]) line, unnest($9::timestamptz[]) "at", unnest($10::bigint[]) drawn,
			unnest($11::bigint[]) revoked, unnest($12::text[]) purpose, unnest($13::integer[]) drawn_source, unnest($14::text[]) drawn_id,
			unnest($15::integer[]) last_line, unnest($16::timestamptz[]) received, unnest($17::timestamptz[]) refunded,
			unnest($18::boolean[]) imported, unnest($19::text[]) reason, unnest($20::text[]) asked,
			unnest($21::bigint[]) fingerprint, unnest($22::bigint[]) balance) l`,
		t.Now, t.Rules.CatalogVersion,
		pg.Column(lines, func(l newLine) int32 { return l.Source }),
		pg.Column(lines, func(l newLine) string { return l.BusinessID }),
		pg.Column(lines, func(l newLine) string { return l.uid }),
		pg.Column(lines, func(l newLine) int64 { return l.ItemID }),
		pg.Column(lines, func(l newLine) int64 { return l.Quantity }),
		pg.Sparse(lines, func(l newLine) int32 { return l.Number }),
		pg.Sparse(lines, func(l newLine) (at pgtype.Timestamptz) {
			if !l.At.Equal(t.Now) {
				at = pgtype.Timestamptz{Time: l.At, Valid: true}
			}
			return at
		}),
		pg.Sparse(lines, func(l newLine) int64 { return l.Drawn }),
		pg.Sparse(lines, func(l newLine) int64 { return l.Revoked }),
		pg.Sparse(lines, func(l newLine) string { return string(l.Purpose) }),
		pg.Sparse(lines, func(l newLine) int32 { return l.From.Source }),
		pg.Sparse(lines, func(l newLine) string { return l.From.BusinessID }),
		pg.Sparse(lines, func(l newLine) int32 { return l.receipt.LineCount - 1 }),
		pg.Sparse(lines, func(l newLine) pgtype.Timestamptz { return pg.Time(l.receipt.ReceivedAt) }),
		pg.Sparse(lines, func(l newLine) pgtype.Timestamptz { return pg.Time(l.receipt.RefundedAt) }),
		pg.Sparse(lines, func(l newLine) bool { return l.receipt.Imported }),
		pg.Sparse(lines, func(l newLine) string { return cmp.Or(string(l.receipt.Reason), string(l.answer().Denial)) }),
		pg.Sparse(lines, newLine.asked),
		pg.Sparse(lines, func(l newLine) int64 { return l.answer().Fingerprint }),
		pg.Sparse(lines, func(l newLine) int64 { return l.answer().Remaining }))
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
			update grantworker.ledger l set remaining = c.remaining, revoked = coalesce(nullif(c.revoked, 0), l.revoked)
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
		pg.Sparse(rows, func(l *decide.Line) int64 { return l.Revoked }))
}
