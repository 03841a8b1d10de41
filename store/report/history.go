package report

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/internal/ledger"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// History is what the database knows of one boundary or one user. Each list
// holds the most recent records, newest first.
type History struct {
	Rules *catalog.Rules
	Now   time.Time
	// Entries are those of events, with all their lines.
	Entries []*decide.Entry
	Spends  []decide.Line
	// Corrections are the lines of refunds, reversals and takes. For a boundary they are those that
	// other entries drew on its rows. Expiries closed rows that had ended.
	Corrections, Expiries []decide.Line
	// Requests are the entries behind the spends and the exchanges, by business id.
	Requests map[string]*decide.Entry
	// Contents are those of the bundles that were partly refunded.
	Contents  map[decide.PastBundle]grants.Lines
	Parked    []ParkedEvent
	Dismissed []ParkedEvent
	Actions   []action.Record
	// RuleActions are recent pauses, resumptions, catalogs and imports, whatever they concerned.
	RuleActions []action.Record
	// AppliedBy names who applied each of the entries' catalog versions.
	AppliedBy map[int32]string
	// Message is set for a message that has been liked.
	Message *decide.Message
	// Backpack is the user's, or that of the boundary's user if it has one.
	Backpack *Backpack
	// Erasure is set in the history of a user who was erased.
	Erasure *Erasure
	// Totals count all the records, including those left out of the lists.
	Totals struct{ Rows, EmptyReceipts, Spends, Corrections, Expiries, Parked, Dismissed, Actions int64 }
}

// Conditions on a line of the ledger.
const (
	isRow          = `remaining is not null`
	isSpend        = `purpose in ('use', 'rename', 'import', 'buy') and quantity > 0`
	isCorrection   = `(purpose in ('refund', 'take') or quantity < 0)`
	isExpiry       = `purpose = 'expiry'`
	isEmptyReceipt = `line = 0 and remaining is null and purpose is null and (last_line is null or reason is not null or source = 6 or asked = '' and not imported)`
)

// BoundaryHistory reads the history of an order, a message or any other
// boundary, with up to limit records of each kind. The source need not be declared.
func BoundaryHistory(ctx context.Context, s *store.Store, source, id string, limit int) (*History, error) {
	return readHistory(ctx, s, limit, []string{source, id}, func(h historian) error {
		id, err := storedID(h.t, source, id)
		if err != nil {
			return err
		}
		h.queueEvents(`business_id = $2 and source = $3`, id, source)
		entry, message, err := readBoundary(h.t, source, id)
		var uid string
		switch h.Message = message; {
		case entry != nil:
			uid, h.Entries = entry.UID, []*decide.Entry{entry}
			const onItsRows = ` and drawn_source = $3 and drawn_id = $4`
			h.queueUserLines(uid, []lineList{
				{isSpend + onItsRows, &h.Spends, &h.Totals.Spends}, {isExpiry + onItsRows, &h.Expiries, &h.Totals.Expiries},
				{isCorrection + onItsRows + ` and (source, business_id) <> ($3, $4)`, &h.Corrections, &h.Totals.Corrections},
			}, entry.Source, id)
		case message != nil:
			uid = message.AuthorUID
		case len(h.Parked) > 0:
			uid = h.Parked[0].UID
		}
		if uid != "" {
			h.queueBackpack(uid)
		}
		return err
	})
}

// UserHistory reads a user's history, with up to limit records of each kind.
func UserHistory(ctx context.Context, s *store.Store, uid string, limit int) (*History, error) {
	return readHistory(ctx, s, limit, []string{uid}, func(h historian) (err error) {
		if h.Erasure, err = readErasure(h.t, uid); err != nil {
			return err
		}
		var lines []decide.Line
		h.queueBackpack(uid)
		h.queueUserLines(uid, []lineList{
			{isRow, &lines, &h.Totals.Rows}, {isEmptyReceipt, &lines, &h.Totals.EmptyReceipts}, {isSpend, &h.Spends, &h.Totals.Spends},
			{isCorrection, &h.Corrections, &h.Totals.Corrections}, {isExpiry, &h.Expiries, &h.Totals.Expiries},
		})
		h.queueEvents(`uid = $2`, uid)
		if err := h.t.Flush(); err != nil {
			return err
		}
		boundaries, facts := pg.Column(slices.Concat(lines, h.Corrections), func(l decide.Line) grants.Boundary { return l.Boundary }), decide.NewFacts()
		ledger.QueueRead(h.t, decide.Needs{Entries: inOrder(boundaries)}, facts)
		err = h.t.Flush()
		// The read may bring another user's entry that has one of the ids under another source.
		maps.DeleteFunc(facts.Entries, func(_ grants.Boundary, e *decide.Entry) bool { return e.UID != uid })
		h.Entries = slices.SortedFunc(maps.Values(facts.Entries), func(a, b *decide.Entry) int {
			return cmp.Or(b.SettledAt().Compare(a.SettledAt()), b.Compare(a.Boundary))
		})
		return err
	})
}

// readHistory runs a short transaction, which keeps every query to an index. After
// read, it adds what bears on the entries that were found.
func readHistory(ctx context.Context, s *store.Store, limit int, subject []string, read func(historian) error) (*History, error) {
	if err := store.CheckText(subject...); err != nil {
		return nil, err
	}
	h := historian{History: &History{AppliedBy: map[int32]string{}}, limit: limit}
	err := s.DB.Read(ctx, func(t *pg.Tx) error {
		if err := t.Flush(); err != nil {
			return err
		}
		h.t, h.Rules, h.Now = t, t.Rules, t.Now
		if err := read(h); err != nil {
			return err
		}
		if err := h.readDetails(); err != nil {
			return err
		}
		var (
			version int32
			by      string
		)
		t.QueueRows(`select version, applied_by from grantworker.catalogs where version = any ($1)`,
			[]any{pg.Column(h.Entries, func(e *decide.Entry) int32 { return e.CatalogVersion })}, []any{&version, &by},
			func() error { h.AppliedBy[version] = by; return nil })
		h.queueActions(&h.Actions, nil, `campaign = any ($2)`, limit, h.campaigns())
		h.queueActions(&h.RuleActions, nil, `action in ('apply', 'pause', 'resume', 'import')`, maxRuleActions)
		return nil
	})
	return h.History, err
}

func (h *History) campaigns() (names []string) {
	for _, e := range h.Entries {
		if name, _, _ := strings.Cut(e.BusinessID, ":"); e.Source == grants.SourceCampaign {
			names = append(names, name)
		}
	}
	return names
}
