package report

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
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

// MomentKind says what happened at a moment.
type MomentKind string

// The kinds of moment.
const (
	Granted MomentKind = "granted"
	Bought  MomentKind = "bought"
	Spent   MomentKind = "spent"
	Renamed MomentKind = "renamed"
	// Amended is a refund, a reversal, a revocation, a reinstatement, or what followed from one.
	Amended MomentKind = "amended"
	Taken   MomentKind = "taken"
	Ended   MomentKind = "ended"
	// TurnedDown is an event that was refused, or a request that was denied.
	TurnedDown MomentKind = "turned down"
	Parked     MomentKind = "parked"
	Dismissed  MomentKind = "dismissed"
	// Acted is an operator's action that no other moment tells of.
	Acted MomentKind = "acted"
)

// Position is a moment's place in a timeline. It stays the same as other moments come.
type Position struct {
	At time.Time
	// Boundary has no source for a parked or dismissed event, or for an action.
	grants.Boundary
	Number int64
}

// String is what [ParsePosition] reads.
func (p Position) String() string {
	return fmt.Sprintf("%d_%d_%d_%s", p.At.UnixMicro(), p.Number, p.Source, p.BusinessID)
}

// ParsePosition reverses [Position.String].
func ParsePosition(text string) (Position, error) {
	parts := append(strings.SplitN(text, "_", 4), "", "", "")
	micros, _ := strconv.ParseInt(parts[0], 10, 57)
	number, _ := strconv.ParseInt(parts[1], 10, 64)
	source, _ := strconv.ParseInt(parts[2], 10, 32)
	p := Position{time.UnixMicro(micros), grants.Boundary{Source: int32(source), BusinessID: parts[3]}, number}
	if p.String() != text {
		return p, store.RequestErrorf("%s is not a place in a history", grants.Quote(text))
	}
	return p, nil
}

// Moment is one thing that happened to a user, however many lines of the ledger it took.
type Moment struct {
	Position
	Kind MomentKind
	// Changes are the units that the user gained or, if negative, lost. In the timeline
	// of an order, Own is the part of them that concerns its units.
	Changes, Own grants.Lines
	// Entry is that of the boundary. A request's has only its first line.
	Entry *decide.Entry
	// Step goes with Amended, and Event with Parked and Dismissed.
	Step  decide.Step
	Event ParkedEvent
	// Action is what an operator did to bring the moment about, if one did.
	Action action.Record
}

// TimelineQuery asks for a page of a user's moments, or else of an order's.
type TimelineQuery struct {
	UID        string
	Source, ID string
	// These narrow it where they are set. Until is left out.
	ItemID       int64
	Kinds        []MomentKind
	Since, Until time.Time
	// The page has up to Limit moments that are older than From, or with Newer newer. Nil starts at the newest.
	From  *Position
	Newer bool
	Limit int
}

// Timeline is a page of moments, the newest first.
type Timeline struct {
	Moments []Moment
	// Older and Newer are where the pages beside it start from, if there are any.
	Older, Newer *Position
	Rules        *catalog.Rules
	Now          time.Time
	// Entry is the order's, if it has one.
	Entry *decide.Entry
}

// ReadTimeline reads a page from one snapshot. A user's page reads their open rows, and about as many other lines as it shows.
func ReadTimeline(ctx context.Context, s *store.Store, q TimelineQuery) (page Timeline, err error) {
	texts := []string{q.UID, q.Source, q.ID}
	if q.From != nil {
		texts = append(texts, q.From.BusinessID)
	}
	if err := store.CheckText(texts...); err != nil {
		return page, err
	}
	err = s.DB.Read(ctx, func(t *pg.Tx) (err error) {
		if err := t.Flush(); err != nil {
			return err
		}
		if page.Rules, page.Now = t.Rules, t.Now; q.UID == "" {
			if q.ID, err = storedID(t, q.Source, q.ID); err != nil {
				return err
			}
			if page.Entry, _, err = readBoundary(t, q.Source, q.ID); err != nil {
				return err
			}
		}
		var moments []Moment
		if q.UID == "" {
			moments, err = readMoments(t, q, page.Entry)
		} else {
			moments, err = readUserMoments(t, q)
		}
		if err != nil {
			return err
		}
		page.cut(q, moments)
		return page.readEntries(t)
	})
	return page, err
}

// cut takes the moments in the order of reading, with one more than the limit if there is a further page.
func (page *Timeline) cut(q TimelineQuery, moments []Moment) {
	page.Moments = moments[:min(len(moments), q.Limit)]
	behind, ahead := q.From, (*Position)(nil)
	if len(moments) > 0 && q.From != nil {
		behind = new(moments[0].Position)
	}
	if len(moments) > q.Limit {
		ahead = new(moments[q.Limit-1].Position)
	}
	if page.Newer, page.Older = behind, ahead; q.Newer {
		page.Newer, page.Older = ahead, behind
		slices.Reverse(page.Moments)
	}
}

// readEntries gives the moments their entries, and retraces those that were amended.
func (page *Timeline) readEntries(t *pg.Tx) error {
	var needs decide.Needs
	for _, m := range page.Moments {
		if m.Kind == Amended || m.Kind == Granted || m.Kind == Bought {
			needs.Entries = append(needs.Entries, m.Boundary)
		} else if m.Source > 0 {
			needs.Receipts = append(needs.Receipts, m.Boundary)
		}
	}
	facts := decide.NewFacts()
	ledger.QueueRead(t, decide.Needs{Entries: inOrder(needs.Entries), Receipts: inOrder(needs.Receipts)}, facts)
	if err := t.Flush(); err != nil {
		return err
	}
	var (
		bundles []decide.PastBundle
		later   []decide.Line
		uid     string
		oldest  = page.Now
	)
	for i := range page.Moments {
		m := &page.Moments[i]
		if m.Entry = facts.Entries[m.Boundary]; m.Kind == Amended {
			bundles, uid = append(bundles, m.Entry.PastBundles()...), m.Entry.UID
			oldest = slices.MinFunc([]time.Time{oldest, m.At}, time.Time.Compare)
		}
	}
	if uid != "" {
		ledger.QueueRead(t, decide.Needs{Bundles: slices.Collect(maps.Keys(pg.Set(bundles)))}, facts)
		var s ledger.LineScanner
		t.QueueRows(`select `+ledger.LineColumns+` from grantworker.ledger where uid = $1 and past_at > $2 and purpose in ('take', 'expiry')`, []any{uid, oldest}, s.Fields(),
			func() error { l, err := s.Line(); later = append(later, l); return err })
	}
	if err := t.Flush(); err != nil {
		return err
	}
	for i := range page.Moments {
		if m := &page.Moments[i]; m.Kind == Amended {
			m.retrace(m.Entry.Steps(t.Rules, facts.Contents, later))
		}
	}
	return nil
}

// retrace finds the step that the moment's first line began, if it began one.
func (m *Moment) retrace(steps []decide.Step) {
	first := slices.IndexFunc(m.Entry.Lines, func(l *decide.Line) bool { return int64(l.Number) == m.Number && l.Amendment != nil })
	for _, step := range steps {
		if first >= 0 && step.Amendment == m.Entry.Lines[first].Amendment {
			m.Step = step
		}
	}
}
