package operate

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/report"
)

// story puts a history into words.
type story struct {
	*report.History
	told  []Happening
	waits []wait
}

func happenings(h *report.History) []Happening {
	s := story{History: h}
	// Among happenings of the same instant, this order stands: causes before effects.
	for _, p := range slices.Backward(h.Dismissed) {
		s.parked(p, "dismissed", "A person has dismissed it, so copies of it count as duplicates.")
	}
	for _, a := range slices.Backward(h.Actions) {
		s.action(a)
	}
	for _, r := range slices.Backward(h.Entries) {
		s.receipt(r)
	}
	for _, spend := range slices.Backward(h.Spends) {
		s.spend(spend)
	}
	for _, l := range slices.Backward(h.Corrections) {
		if s.entry(l.Boundary) == nil {
			s.drawnByAnother(l)
		}
	}
	for _, l := range slices.Backward(h.Expiries) {
		s.ended(l.At, l.From, l.ItemID, l.Quantity)
	}
	for _, p := range slices.Backward(h.Parked) {
		s.parked(p, "parked", WayOut(p.Reason))
	}
	for _, a := range s.causesOfWaits() {
		s.action(a)
	}
	slices.SortStableFunc(s.told, func(a, b Happening) int { return a.At.Compare(b.At) })
	return s.told
}

func (s *story) add(e Happening, format string, args ...any) {
	e.At, e.Text = e.At.UTC(), Printable(fmt.Sprintf(format, args...))
	s.told = append(s.told, e)
}

// entry returns the ledger's entry for a boundary, if the history has it.
func (s *story) entry(b grants.Boundary) *decide.Entry {
	if at := slices.IndexFunc(s.Entries, func(e *decide.Entry) bool { return e.Boundary == b }); at >= 0 {
		return s.Entries[at]
	}
	return nil
}

// about starts a happening that concerns a boundary.
func (s *story) about(b grants.Boundary, at time.Time, kind string) Happening {
	return Happening{At: at, Kind: kind, Source: s.Rules.SourceName(b.Source), BusinessID: b.BusinessID}
}

func (s *story) name(b grants.Boundary) string {
	return Subject(s.Rules.SourceName(b.Source), b.BusinessID)
}

func (s *story) lines(lines []grants.Line) string { return Items(s.Rules, lines) }

func (s *story) units(itemID, quantity int64) string {
	return s.lines([]grants.Line{{ItemID: itemID, Quantity: quantity}})
}

func (s *story) asking(lines []grants.Line) string {
	if len(lines) == 0 {
		return ""
	}
	return ", asking for " + s.lines(lines)
}

func (s *story) spend(spend decide.Line) {
	how := ", through " + spend.Caller()
	switch request := s.Requests[spend.BusinessID]; {
	case spend.Purpose == decide.ForRename && request != nil && request.Detail != "":
		how = " on a change of name " + request.Detail + how
	case spend.Purpose == decide.ForRename:
		how = " on a change of name" + how
	case spend.Purpose == decide.ForImport:
		how = ", in the earlier system"
	case spend.Purpose == decide.ForBuy:
		how = " on " + Subject(grants.TypeExchange, spend.BusinessID)
	case request != nil && request.Detail != "":
		how += ": " + strconv.Quote(request.Detail)
	}
	s.add(Happening{At: spend.At, Kind: "spent"}, "Spent %s from row %s%s.", s.units(spend.ItemID, spend.Quantity), spend.From.Key(spend.ItemID), how)
}

func (s *story) ended(at time.Time, row grants.Boundary, itemID, units int64) {
	how := "ended unused"
	if s.Rules.IsPass(itemID) {
		how = "ran out"
	}
	s.add(s.about(row, at, "expired"), "%s of row %s %s.", s.units(itemID, units), row.Key(itemID), how)
}

func (s *story) parked(p report.ParkedEvent, kind, next string) {
	it, e := Subject(p.Source, p.BusinessID), grants.Decode(p.Type, p.Payload)
	if e.Amends() {
		it = refundName(p.Type == grants.TypeReversal, e.RefundID) + " of " + it
	}
	if kind == "parked" {
		items := s.Rules.Resolve(e.Items)
		if order := s.entry(s.Rules.Boundary(&e)); order != nil && p.Type == grants.TypeReversal {
			items = order.Asked
		}
		s.waitFor(p.Source, items, p.ParkedAt, time.Time{})
	}
	if p.UID != "" {
		it += " for user " + grants.Quote(p.UID)
	}
	if e.Flaw == "" && len(e.Items) > 0 {
		it += s.asking(grants.Sum(e.Items)) + ","
	}
	entry := Happening{At: p.ParkedAt, Kind: kind, Source: p.Source, BusinessID: p.BusinessID}
	if kind == "parked" {
		entry.ParkedID = p.ID
	}
	s.add(entry, "Parked %s as event %d (%s): %s. %s", it, p.ID, p.Reason, p.Detail, next)
}

func (s *story) action(a action.Record) {
	why := ""
	if a.By.Note != "" {
		why = ": " + strconv.Quote(a.By.Note)
	}
	s.add(Happening{At: a.At, Kind: "action", Source: a.Source, BusinessID: a.BusinessID}, "Operator %s %s%s.", a.By.Name, a.Summary, why)
}
