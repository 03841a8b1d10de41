package operate

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/store"
)

// story collects the entries of a history.
type story struct {
	*store.History
	entries []Entry
	// untold holds the rows that no entry has mentioned yet.
	untold map[string]store.RowRecord
	waits  []wait
}

func tell(h *store.History) []Entry {
	s := story{History: h, untold: map[string]store.RowRecord{}}
	for _, row := range h.Rows {
		s.untold[row.Key] = row
	}
	// Among entries of the same instant, this order stands: causes before effects.
	for _, p := range slices.Backward(h.Dismissed) {
		s.parked(p, "dismissed", "A person has dismissed it, so copies of it count as duplicates.")
	}
	for _, a := range slices.Backward(h.Actions) {
		s.action(a)
	}
	for _, r := range slices.Backward(h.Receipts) {
		s.receipt(r)
	}
	for _, key := range slices.Sorted(maps.Keys(s.untold)) {
		s.add(Entry{At: s.untold[key].CreatedAt, Kind: "granted", Rows: []string{s.row(s.untold[key])}}, "A backpack row was written that has no receipt.")
	}
	for _, spend := range slices.Backward(h.Spends) {
		s.spend(spend)
	}
	for _, p := range slices.Backward(h.Parked) {
		s.parked(p, "parked", WayOut(p.Reason))
		s.waitFor(p.Source, grants.Decode(p.Type, p.Payload).Items, p.ParkedAt, time.Time{})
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

func (s *story) receipt(r store.ReceiptRecord) {
	source := s.Rules.SourceName(r.Source)
	it, user := subject(source, r.BusinessID), "user "+grants.Quote(r.UID)
	entry := func(at time.Time, kind string) Entry {
		return Entry{At: at, Kind: kind, Source: source, BusinessID: r.BusinessID}
	}
	asked, _ := grants.ParseLines(r.Asked) // only for the wording
	if r.AwaitsOrder() {
		s.add(entry(r.RefundedAt, "revoked"), "A refund came before %s, which will be refused if it comes.", it)
		return
	}
	if r.Reason == grants.Refunded {
		s.add(entry(r.RefundedAt, "refused"), "A refund came before %s was settled, so %s was refused %s (refunded).", it, user, s.lines(asked))
		return
	}
	if !r.ReceivedAt.IsZero() {
		// The stream's clock may be ahead of the database's.
		s.add(entry(slices.MinFunc([]time.Time{r.ReceivedAt, r.SettledAt}, time.Time.Compare), "received"), "Received %s%s.", arrival(r, it), s.asking(asked))
		s.waitFor(source, slices.Concat(asked, r.Given), r.ReceivedAt, r.SettledAt)
	}
	catalog := fmt.Sprintf("under catalog version %d (applied by %s)", r.CatalogVersion, r.CatalogAppliedBy)
	settled := entry(r.SettledAt, "granted")
	var taken, spent []grants.Line
	for _, line := range r.Given {
		if row, found := s.untold[r.Key(line.ItemID)]; found {
			delete(s.untold, row.Key)
			settled.Rows = append(settled.Rows, s.row(row))
			taken = append(taken, grants.Line{ItemID: row.ItemID, Quantity: row.Revoked})
			spent = append(spent, grants.Line{ItemID: row.ItemID, Quantity: row.Quantity - row.Remaining - row.Revoked})
		} else {
			settled.Rows = append(settled.Rows, Printable(r.Key(line.ItemID))+": the row is missing; run `grantworker audit`")
		}
	}
	switch {
	case r.Outcome == grants.Refused:
		s.add(entry(r.SettledAt, "refused"), "Refused %s to %s, %s: %s.", it, user, catalog, refusal(r.Reason))
	case r.Imported:
		settled.Kind = "imported"
		s.add(settled, "Imported from an earlier system: %s gave %s %s.", it, user, s.lines(r.Given))
	default:
		s.add(settled, "Granted %s to %s for %s, %s.", s.lines(r.Given), user, it, catalog)
	}
	if r.Refunded {
		s.add(entry(r.RefundedAt, "revoked"), "Revoked %s. Taken back: %s. Already spent: %s.", it, s.lines(taken), s.lines(spent))
	}
}

func arrival(r store.ReceiptRecord, it string) string {
	if r.Source == grants.SourceLike {
		return "the like that took " + it + " over the threshold"
	}
	return it
}

func (s *story) asking(lines []grants.Line) string {
	if len(lines) == 0 {
		return ""
	}
	return ", asking for " + s.lines(lines)
}

func refusal(reason grants.Reason) string {
	why := map[grants.Reason]string{
		grants.SoldOut:      "there was not enough stock",
		grants.LimitReached: "it would have taken the user over an item's limit",
		grants.Retired:      "an item was retired",
		grants.Refunded:     "its refund came first",
		grants.Cancelled:    "the campaign had been revoked",
	}
	return fmt.Sprintf("%s (%s)", why[reason], reason)
}

func (s *story) lines(lines []grants.Line) string {
	var words []string
	for _, line := range lines {
		if line.Quantity > 0 {
			words = append(words, Number(line.Quantity)+" × "+ItemName(s.Rules, line.ItemID))
		}
	}
	if len(words) == 0 {
		return "nothing"
	}
	return strings.Join(words, " and ")
}

// ItemName is an item's name and id, or its id alone if the catalog lacks it.
func ItemName(rules *grants.Rules, id int64) string {
	if item := rules.Item(id); item != nil {
		return fmt.Sprintf("%s (item %d)", item.Name, id)
	}
	return fmt.Sprintf("item %d", id)
}

func (s *story) row(r store.RowRecord) string {
	text := fmt.Sprintf("%s: %s of %s left", r.Key, Number(r.Remaining), Number(r.Quantity))
	if spent := r.Quantity - r.Remaining - r.Revoked; spent > 0 {
		text += ", " + Number(spent) + " spent"
	}
	if r.Revoked > 0 {
		text += ", " + Number(r.Revoked) + " taken back"
	}
	return Printable(text)
}

func (s *story) spend(spend store.SpendRecord) {
	how := ", through " + spend.Caller
	switch spend.Purpose {
	case "rename":
		how = " on a change of name" + how
	case "import":
		how = ", in the earlier system"
	}
	s.add(Entry{At: spend.SpentAt, Kind: "spent"}, "Spent %s from row %s%s.",
		s.lines([]grants.Line{{ItemID: spend.ItemID, Quantity: spend.Quantity}}), spend.Key, how)
}

func (s *story) parked(p store.ParkedEvent, kind, next string) {
	it := subject(p.Source, p.BusinessID)
	if p.Type == grants.TypeRefund {
		it = "the refund of " + it
	}
	if p.UID != "" {
		it += " for user " + grants.Quote(p.UID)
	}
	if e := grants.Decode(p.Type, p.Payload); e.Flaw == "" && len(e.Items) > 0 {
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
	case grants.Paused:
		return "It goes on by itself when the pause ends."
	case grants.Scheduled:
		return "It goes on by itself at that time."
	}
	return "It goes on by itself once the catalog provides for it."
}

func (s *story) action(a store.Action) {
	why := ""
	if a.By.Note != "" {
		why = ": " + strconv.Quote(a.By.Note)
	}
	s.add(Entry{At: a.At, Kind: "action", Source: a.Source, BusinessID: a.BusinessID}, "Operator %s %s%s.", a.By.Name, a.Summary, why)
}
