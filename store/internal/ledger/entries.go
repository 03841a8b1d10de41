package ledger

import (
	"slices"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgtype/zeronull"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// LineColumns are those of a line. They go with [LineFields].
const LineColumns = `source, business_id, line, settled_at, item_id, quantity, coalesce(remaining, 0), coalesce(revoked, 0),
	coalesce(purpose, ''), coalesce(drawn_source, 0), coalesce(drawn_id, '')`

// LineFields are where [LineColumns] are scanned to.
func LineFields(l *decide.Line) []any {
	return []any{&l.Source, &l.BusinessID, &l.Number, &l.At, &l.ItemID, &l.Quantity, &l.Remaining, &l.Revoked, (*string)(&l.Purpose), &l.From.Source, &l.From.BusinessID}
}

// queueEntriesRead reads whole entries, or only their first lines. The boundaries must be
// in order. It may find an entry that has the id of one and the source of another.
func queueEntriesRead(t *pg.Tx, boundaries []grants.Boundary, whole bool, maxLines int, facts *decide.Facts) {
	if len(boundaries) == 0 {
		return
	}
	var (
		sources []int32
		lines   int
		line    = decide.Line{Stored: true}
		receipt decide.Entry
		asked   pgtype.Text
		answer  decide.Answer
	)
	for _, b := range boundaries {
		if !slices.Contains(sources, b.Source) {
			sources = append(sources, b.Source)
		}
	}
	// Ids that rise with time, as most order ids do, lie past the last one that is
	// there, and need no probe. The sum keeps the sources out of the index's conditions.
	t.QueueRows(`
		select `+LineColumns+`, uid, asked, imported, reason, received_at, refunded_at, coalesce(catalog_version, 0),
			revision, coalesce(last_line, 0) + 1, coalesce(fingerprint, 0), coalesce(balance, 0)
		from grantworker.ledger where business_id = any (array(
				select id from (select unnest($1::text[]) collate "C" id) wanted
				where id <= (select business_id from grantworker.ledger where business_id <= $2 order by business_id desc limit 1)))
			and source + 0 = any ($3) and (line = 0 or $4) order by business_id, source, line`,
		[]any{pg.Column(boundaries, businessID), boundaries[len(boundaries)-1].BusinessID, sources, whole},
		append(LineFields(&line),
			&receipt.UID, &asked, &receipt.Imported, (*zeronull.Text)(&receipt.Reason), pg.OrZero(&receipt.ReceivedAt), pg.OrZero(&receipt.RefundedAt),
			&receipt.CatalogVersion, &receipt.Revision, &receipt.LineCount, &answer.Fingerprint, &answer.Remaining),
		func() (err error) {
			if lines++; maxLines > 0 && lines > maxLines {
				return pg.ErrTooLarge
			}
			if entry := facts.Entries[line.Boundary]; entry != nil && line.Number > 0 {
				entry.Lines = append(entry.Lines, new(line))
				return nil
			}
			entry := receipt
			entry.Boundary, entry.Lines, facts.Entries[line.Boundary] = line.Boundary, []*decide.Line{new(line)}, &entry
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
