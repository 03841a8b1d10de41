package ledger

import (
	"slices"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgtype/zeronull"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// LineColumns are those of a line, apart from its boundary. They go with [LineFields].
const LineColumns = `line, settled_at, item_id, quantity, coalesce(remaining, 0), coalesce(revoked, 0),
	coalesce(purpose, ''), coalesce(drawn_source, 0), coalesce(drawn_id, '')`

// LineFields are where [LineColumns] are scanned to.
func LineFields(l *decide.Line) []any {
	return []any{&l.Number, &l.At, &l.ItemID, &l.Quantity, &l.Remaining, &l.Revoked, (*string)(&l.Purpose), &l.From.Source, &l.From.BusinessID}
}

// queueEntriesRead reads whole entries, or only their first lines. It takes a
// statement for each run of boundaries that share a source.
func queueEntriesRead(t *pg.Tx, boundaries []grants.Boundary, whole bool, maxLines int, facts *decide.Facts) {
	for len(boundaries) > 0 {
		end := 1
		for end < len(boundaries) && boundaries[end].Source == boundaries[0].Source {
			end++
		}
		queueSourceRead(t, boundaries[:end], whole, maxLines, facts)
		boundaries = boundaries[end:]
	}
}

func queueSourceRead(t *pg.Tx, boundaries []grants.Boundary, whole bool, maxLines int, facts *decide.Facts) {
	var (
		n, last, lines int
		line           decide.Line
		receipt        decide.Entry
		asked          pgtype.Text
		answer         decide.Answer
	)
	// Ids that rise with time, as most order ids do, lie past the last one and need no probe.
	t.QueueRows(`
		select b.n, l.* from (select unnest($2::text[]) id, generate_series(1, cardinality($2)) n offset 0) b, lateral (
			select `+LineColumns+`, uid, asked, imported, reason, received_at, refunded_at, coalesce(catalog_version, 0),
				revision, coalesce(last_line, 0) + 1, coalesce(fingerprint, 0), coalesce(balance, 0)
			from grantworker.ledger where source = $1 and business_id = b.id order by line limit $3) l
		where b.id collate "C" <= (select business_id from grantworker.ledger where source = $1 order by business_id desc limit 1)`,
		[]any{boundaries[0].Source, pg.Column(boundaries, businessID), pgtype.Int8{Int64: 1, Valid: !whole}},
		slices.Concat([]any{&n}, LineFields(&line), []any{
			&receipt.UID, &asked, &receipt.Imported, (*zeronull.Text)(&receipt.Reason), pg.OrZero(&receipt.ReceivedAt), pg.OrZero(&receipt.RefundedAt),
			&receipt.CatalogVersion, &receipt.Revision, &receipt.LineCount, &answer.Fingerprint, &answer.Remaining,
		}),
		func() (err error) {
			if lines++; maxLines > 0 && lines > maxLines {
				return pg.ErrTooLarge
			}
			line.Boundary, line.Stored = boundaries[n-1], true
			if n == last {
				entry := facts.Entries[line.Boundary]
				entry.Lines = append(entry.Lines, new(line))
				return nil
			}
			entry := receipt
			last, entry.Boundary, entry.Lines, facts.Entries[line.Boundary] = n, line.Boundary, []*decide.Line{new(line)}, &entry
			switch {
			case entry.Source == grants.SourceRequest:
				answer.Denial, answer.ItemID = decide.Denial(entry.Reason), line.ItemID
				entry.Answer = new(answer)
			case asked.Valid:
				entry.Asked, err = grants.ParseLines(asked.String)
			default:
				entry.Asked = grants.Lines{{ItemID: line.ItemID, Quantity: line.Quantity}}
			}
			return err
		})
}

func sorted(entries []*decide.Entry) []*decide.Entry {
	slices.SortFunc(entries, func(a, b *decide.Entry) int { return a.Compare(b.Boundary) })
	return entries
}

// queueReceiptChanges brings the receipts of changed entries up to date. One that
// another transaction has changed has another revision, and fails this one.
func queueReceiptChanges(t *pg.Tx, entries []*decide.Entry) {
	changed := slices.DeleteFunc(slices.Clone(entries), func(e *decide.Entry) bool { return e.Revision == 0 })
	if len(changed) == 0 {
		return
	}
	t.Queue(`
		with changed as (
			update grantworker.ledger l
			set uid = c.uid, asked = c.asked, imported = c.imported, reason = nullif(c.reason, ''), refunded_at = c.refunded_at,
				last_line = nullif(c.last_line, 0), revision = l.revision + 1
			from unnest($1::integer[], $2::text[], $3::integer[], $4::text[], $5::text[], $6::boolean[], $7::text[], $8::timestamptz[], $9::integer[])
					c (source, id, revision, uid, asked, imported, reason, refunded_at, last_line),
				lateral (select ctid from grantworker.ledger
					where source = c.source and business_id = c.id and line = 0 and revision = c.revision offset 0 for no key update) locked
			where l.ctid = locked.ctid returning 1)
		select grantworker.expect_rows(count(*), cardinality($1)) from changed`,
		pg.Column(changed, func(e *decide.Entry) int32 { return e.Source }),
		pg.Column(changed, func(e *decide.Entry) string { return e.BusinessID }),
		pg.Column(changed, func(e *decide.Entry) int32 { return int32(e.Revision) }),
		pg.Column(changed, func(e *decide.Entry) string { return e.UID }),
		pg.Column(changed, func(e *decide.Entry) string { return e.Asked.String() }),
		pg.Column(changed, func(e *decide.Entry) bool { return e.Imported }),
		pg.Column(changed, func(e *decide.Entry) string { return string(e.Reason) }),
		pg.Column(changed, func(e *decide.Entry) pgtype.Timestamptz { return pg.Time(e.RefundedAt) }),
		pg.Column(changed, func(e *decide.Entry) int32 { return e.LineCount - 1 }))
}
