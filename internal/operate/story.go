package operate

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/report"
)

// story collects the entries of a history.
type story struct {
	*report.History
	entries []Entry
	waits   []wait
}

func tell(h *report.History) []Entry {
	s := story{History: h}
	// Among entries of the same instant, this order stands: causes before effects.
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
	for _, a := range s.holdUps() {
		s.action(a)
	}
	slices.SortStableFunc(s.entries, func(a, b Entry) int { return a.At.Compare(b.At) })
	return s.entries
}

func (s *story) add(e Entry, format string, args ...any) {
	e.At, e.Text = e.At.UTC(), Printable(fmt.Sprintf(format, args...))
	s.entries = append(s.entries, e)
}

// entry returns the ledger's entry for a boundary, if the history has it.
func (s *story) entry(b grants.Boundary) *decide.Entry {
	if at := slices.IndexFunc(s.Entries, func(e *decide.Entry) bool { return e.Boundary == b }); at >= 0 {
		return s.Entries[at]
	}
	return nil
}

// about starts an entry of the story that concerns a boundary.
func (s *story) about(b grants.Boundary, at time.Time, kind string) Entry {
	return Entry{At: at, Kind: kind, Source: s.Rules.SourceName(b.Source), BusinessID: b.BusinessID}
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

// Items words some units with their items' names, and leaves out empty lines.
func Items(rules *catalog.Rules, lines []grants.Line) string {
	var words []string
	for _, line := range lines {
		if line.ItemID == 0 && line.SKU != "" {
			words = append(words, Number(line.Quantity)+" × SKU "+grants.Quote(line.SKU))
		} else if line.Quantity > 0 {
			words = append(words, Number(line.Quantity)+" × "+ItemName(rules, line.ItemID))
		}
	}
	return cmp.Or(strings.Join(words, " and "), "nothing")
}

// ItemName is an item's name and id, or its id alone if the catalog lacks it.
func ItemName(rules *catalog.Rules, id int64) string {
	if item := rules.Item(id); item != nil {
		return fmt.Sprintf("%s (item %d)", item.Name, id)
	}
	return fmt.Sprintf("item %d", id)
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
	s.add(Entry{At: spend.At, Kind: "spent"}, "Spent %s from row %s%s.", s.units(spend.ItemID, spend.Quantity), spend.From.Key(spend.ItemID), how)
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
	entry := Entry{At: p.ParkedAt, Kind: kind, Source: p.Source, BusinessID: p.BusinessID}
	if kind == "parked" {
		entry.ParkedID = p.ID
	}
	s.add(entry, "Parked %s as event %d (%s): %s. %s", it, p.ID, p.Reason, p.Detail, next)
}

// WayOut says what a parked event is waiting for.
func WayOut(reason grants.Reason) string {
	switch reason {
	case grants.Malformed, grants.Conflict:
		return "It waits for a person to correct or discard it."
	case grants.Blocked:
		return "It waits for a person to make room and retry it, or to discard it."
	case grants.Early:
		return "It goes on by itself when that comes. If it never will, a person has to correct or discard it."
	case grants.Ambiguous:
		return "It goes on by itself once the catalog ignores the field, or a person can correct it."
	case grants.Failed:
		return "It is tried again by itself, with a growing pause."
	case grants.Paused:
		return "It goes on by itself when the pause ends."
	case grants.Scheduled:
		return "It goes on by itself at that time."
	}
	return "It goes on by itself once the catalog provides for it."
}

func (s *story) action(a action.Record) {
	why := ""
	if a.By.Note != "" {
		why = ": " + strconv.Quote(a.By.Note)
	}
	s.add(Entry{At: a.At, Kind: "action", Source: a.Source, BusinessID: a.BusinessID}, "Operator %s %s%s.", a.By.Name, a.Summary, why)
}
