package report

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgtype/zeronull"

	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// Cursor is a place among a user's lines, many of which can share a time. The zero
// Cursor comes before the newest.
//
// Units that ended have their place by the row that held them. So it is the same
// before and after a write has closed that row, which may happen between two pages.
type Cursor struct {
	At time.Time
	// EndedItem is the item of such units, and otherwise 0.
	EndedItem int64
	decide.Place
}

// PageQuery asks for up to Limit lines that are older than a cursor.
type PageQuery struct {
	UID    string
	Before Cursor
	Limit  int
	// Refunds adds what refunds took and reversals returned.
	Refunds bool
}

// PageLine is a line as it stands today. A row has its item's end too, and nothing
// remains of it after that.
type PageLine struct {
	decide.Line
	// Reason is the one that the caller gave for a spend.
	Reason string
}

// HistoryPage is some of a user's lines, newest first. The rules name their items and sources.
type HistoryPage struct {
	Lines []PageLine
	// Next is zero on the last page.
	Next  Cursor
	Rules *catalog.Rules
}

// The index orders a user's past by time, but not their open rows, so all of those are read.
// Units that come back to an ended row at one time share a place, hence the ties.
const (
	pageOrder = ` order by at desc, ended_item desc, source desc, business_id desc, line desc`
	pageLimit = pageOrder + ` fetch first ($7::integer) rows with ties`
	pagePart  = `) part (at, ended_item, source, business_id, line) where (at, ended_item, source, business_id, line) < ($2, $3, $4, $5, $6)` + pageLimit
	pageQuery = `
		select *, case when purpose = 'use' then (
			select detail from grantworker.ledger where (business_id, source) = (page.business_id, page.source) order by line limit 1) end
		from ((select * from (
				select settled_at, 0::bigint, source, business_id, line,
					item_id, quantity, purpose, drawn_source, drawn_id, remaining, revoked, expired, ends_at
				from grantworker.ledger where uid = $1 and past_at is null` + pagePart + `)
			union all (select * from (
				select greatest(settled_at, ended_at), item_id, source, business_id, 0,
					item_id, remaining, 'expiry', source drawn_source, business_id drawn_id, null::bigint, null::bigint, null::bigint, null::timestamptz
				from grantworker.ledger, least(ends_at, ($10::timestamptz[])[array_position($9::bigint[], item_id)]) ended_at
				where uid = $1 and past_at is null and ended_at <= $11` + pagePart + `)
			union all (select * from (
				select past_at, case purpose when 'expiry' then item_id else 0 end, case purpose when 'expiry' then drawn_source else source end,
					case purpose when 'expiry' then drawn_id else business_id end, case purpose when 'expiry' then 0 else line end,
					item_id, quantity, purpose, drawn_source, drawn_id, remaining, revoked, expired, ends_at
				from grantworker.ledger where uid = $1 and past_at <= $2 and quantity <> 0 and ($8 or purpose is distinct from 'refund')` + pagePart + `)
			` + pageLimit + `) page` + pageOrder
)

// Page reads what changed a user's backpack. That includes the units that have
// ended, whether or not a write has closed their rows.
func Page(ctx context.Context, s *store.Store, q PageQuery) (page HistoryPage, err error) {
	err = s.DB.Read(ctx, func(t *pg.Tx) error {
		if err := t.Flush(); err != nil {
			return err
		}
		page.Rules = t.Rules
		queuePageRead(t, q, &page)
		return nil
	})
	return page, err
}

func queuePageRead(t *pg.Tx, q PageQuery, page *HistoryPage) {
	at := pgtype.Timestamptz{Time: q.Before.At, Valid: true}
	if q.Before == (Cursor{}) {
		at.InfinityModifier = pgtype.Infinity
	}
	ending, ends := itemEnds(t.Rules)
	var (
		place, last Cursor
		l           PageLine
		read        int
	)
	// Expecting an average user's few lines, the planner would read them all and sort.
	t.Queue(`set local enable_sort = off`)
	t.QueueRows(pageQuery,
		[]any{q.UID, at, q.Before.EndedItem, q.Before.Source, q.Before.BusinessID, q.Before.Number, q.Limit + 1, q.Refunds, ending, ends, t.Now},
		[]any{
			&place.At, &place.EndedItem, &place.Source, &place.BusinessID, &place.Number, &l.ItemID, &l.Quantity,
			(*zeronull.Text)(&l.Purpose), (*zeronull.Int4)(&l.From.Source), (*zeronull.Text)(&l.From.BusinessID),
			(*zeronull.Int8)(&l.Remaining), (*zeronull.Int8)(&l.Revoked), (*zeronull.Int8)(&l.Expired), pg.OrZero(&l.EndsAt), (*zeronull.Text)(&l.Reason),
		},
		func() error {
			if place == last {
				page.Lines[len(page.Lines)-1].Quantity += l.Quantity
			} else if len(page.Lines) < q.Limit {
				l.At, l.Place, last = place.At, place.Place, place
				page.Lines = append(page.Lines, l.asOf(t.State))
			}
			if read++; read > q.Limit {
				page.Next = last
			}
			return nil
		})
}

// itemEnds lists the items that have an end, and those ends.
func itemEnds(rules *catalog.Rules) (ending []int64, ends []pgtype.Timestamptz) {
	for _, item := range rules.Catalog.Items {
		if !item.ValidUntil.IsZero() {
			ending, ends = append(ending, item.ID), append(ends, pg.Time(item.ValidUntil))
		}
	}
	return ending, ends
}

func (l PageLine) asOf(state pg.State) PageLine {
	if !l.IsRow() {
		l.EndsAt = time.Time{}
	} else if l.EndsAt = l.End(state.Rules); !l.EndsAt.IsZero() && !l.EndsAt.After(state.Now) {
		l.Expired, l.Remaining = l.Expired+l.Remaining, 0
	}
	return l
}
