package ledger

import (
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgtype/zeronull"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// LineColumns are those of a line. They go with a [LineScanner].
const LineColumns = `source, business_id, line, uid, settled_at, item_id, quantity, remaining, revoked, expired, refunded,
	coalesce(counts_at, received_at, settled_at), ends_at, lasts, pass_time, purpose, drawn_source, drawn_id, act, refund_id, asked, xmin, ctid`

// LineScanner turns [LineColumns] into lines.
type LineScanner struct {
	line            decide.Line
	amendment       decide.Amendment
	lasts, passTime zeronull.Int8
	asked           pgtype.Text
	address         pgtype.TID
}

// Fields are where the columns are scanned to.
func (s *LineScanner) Fields() []any {
	l := &s.line
	return []any{
		&l.Source, &l.BusinessID, &l.Number, &l.UID, &l.At, &l.ItemID, &l.Quantity,
		(*zeronull.Int8)(&l.Remaining), (*zeronull.Int8)(&l.Revoked), (*zeronull.Int8)(&l.Expired), (*zeronull.Int8)(&l.Refunded),
		&l.CountsAt, pg.OrZero(&l.EndsAt), &s.lasts, &s.passTime,
		(*zeronull.Text)(&l.Purpose), (*zeronull.Int4)(&l.From.Source), (*zeronull.Text)(&l.From.BusinessID),
		(*zeronull.Text)(&s.amendment.Act), (*zeronull.Text)(&s.amendment.RefundID), &s.asked, &l.Version, &s.address,
	}
}

// Line returns the line that was scanned last.
func (s *LineScanner) Line() (l decide.Line, err error) {
	l = s.line
	l.Address = uint64(s.address.BlockNumber)<<16 | uint64(s.address.OffsetNumber)
	l.Lasts, l.PassTime = time.Duration(s.lasts)*time.Microsecond, time.Duration(s.passTime)*time.Microsecond
	if s.amendment.Act != "" {
		l.Amendment = new(s.amendment)
		l.Amendment.Items, err = grants.ParseLines(s.asked.String)
	}
	return l, err
}

// receiptScanner turns a first line into an entry.
type receiptScanner struct {
	LineScanner
	entry   decide.Entry
	bundles zeronull.Text
	answer  decide.Answer
}

const receiptColumns = LineColumns + `, bundles, imported, reason, detail, received_at, refunded_at, partly, catalog_version,
	coalesce(changes, 0) + 1, coalesce(last_line, 0) + 1, fingerprint, balance`

func (s *receiptScanner) fields() []any {
	e := &s.entry
	return append(s.Fields(), &s.bundles, &e.Imported, (*zeronull.Text)(&e.Reason), (*zeronull.Text)(&e.Detail),
		pg.OrZero(&e.ReceivedAt), pg.OrZero(&e.RefundedAt), &e.Partly, (*zeronull.Int4)(&e.CatalogVersion),
		&e.Revision, &e.LineCount, (*zeronull.Int8)(&s.answer.Fingerprint), (*zeronull.Int8)(&s.answer.Remaining))
}

func (s *receiptScanner) newEntry(first *decide.Line) (e *decide.Entry, err error) {
	e = new(s.entry)
	e.Boundary, e.UID, e.CountsAt, e.Lines = first.Boundary, first.UID, first.CountsAt, []*decide.Line{first}
	if !first.IsRow() {
		e.ValidUntil = first.EndsAt
	}
	switch {
	case e.Source == grants.SourceRequest:
		e.Answer = new(s.answer)
		if e.Answer.Denial, e.Answer.ItemID = decide.Denial(e.Reason), first.ItemID; e.Reason != "" {
			e.Answer.Detail = e.Detail
		}
	case s.asked.Valid:
		e.Asked, err = grants.ParseLines(s.asked.String)
	default:
		e.Asked = grants.Lines{{ItemID: first.ItemID, Quantity: first.Quantity}}
	}
	if err == nil {
		e.Bundles, err = grants.ParseLines(string(s.bundles))
	}
	e.CountedAs = e.CampaignOutcome()
	return e, err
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
		s       receiptScanner
		entry   = new(decide.Entry)
	)
	for _, b := range boundaries {
		if !slices.Contains(sources, b.Source) {
			sources = append(sources, b.Source)
		}
	}
	// Ids that rise with time, as most order ids do, lie past the last one that is
	// there, and need no probe. The sum keeps the sources out of the index's conditions.
	t.QueueRows(`
		select `+receiptColumns+` from grantworker.ledger where business_id = any (array(
				select id from (select unnest($1::text[]) collate "C" id) wanted
				where id <= (select business_id from grantworker.ledger where business_id <= $2 order by business_id desc limit 1)))
			and source + 0 = any ($3) and (line = 0 or $4) order by business_id, source, line`,
		[]any{pg.Column(boundaries, businessID), boundaries[len(boundaries)-1].BusinessID, sources, whole}, s.fields(),
		func() error {
			if lines++; maxLines > 0 && lines > maxLines {
				return pg.ErrTooLarge
			}
			line, err := s.Line()
			switch {
			case err != nil:
			case line.Boundary == entry.Boundary:
				entry.Lines = append(entry.Lines, facts.Line(line))
			default:
				entry, err = s.newEntry(facts.Line(line))
				// A plan may have changed the entry that an earlier read brought.
				if known := facts.Entries[line.Boundary]; known == nil || !known.Whole() {
					facts.Entries[line.Boundary] = entry
				}
			}
			return err
		})
}

// queueContentsRead reads what bundles contained under earlier versions of the catalog.
func queueContentsRead(t *pg.Tx, bundles []decide.PastBundle, facts *decide.Facts) {
	if len(bundles) == 0 {
		return
	}
	var (
		n    int
		part grants.Line
	)
	t.QueueRows(`
		select b.n, part.* from unnest($1::integer[], $2::bigint[]) with ordinality b (version, id, n),
			lateral (select document from grantworker.catalogs where version = b.version offset 0) c,
			jsonb_to_recordset(jsonb_path_query_first(document, '$.items[*] ? (@.id == $id).contains', jsonb_build_object('id', id)))
				part (item_id bigint, quantity bigint)`,
		[]any{
			pg.Column(bundles, func(b decide.PastBundle) int32 { return b.CatalogVersion }),
			pg.Column(bundles, func(b decide.PastBundle) int64 { return b.ItemID }),
		}, []any{&n, &part.ItemID, &part.Quantity},
		func() error { facts.Contents[bundles[n-1]] = append(facts.Contents[bundles[n-1]], part); return nil })
}
