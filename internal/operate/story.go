package operate

import (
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
	for _, p := range slices.Backward(h.Parked) {
		s.parked(p, "parked", WayOut(p.Reason))
		s.waitFor(p.Source, s.Rules.Resolve(grants.Decode(p.Type, p.Payload).Items), p.ParkedAt, time.Time{})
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

func (s *story) receipt(r *decide.Entry) {
	source := s.Rules.SourceName(r.Source)
	it, user := subject(source, r.BusinessID), "user "+grants.Quote(r.UID)
	entry := func(at time.Time, kind string) Entry {
		return Entry{At: at, Kind: kind, Source: source, BusinessID: r.BusinessID}
	}
	if r.AwaitsOrder() {
		s.add(entry(r.RefundedAt, "revoked"), "A refund came before %s, which will be refused if it comes.", it)
		return
	}
	if r.Reason == grants.Refunded {
		s.add(entry(r.RefundedAt, "refused"), "A refund came before %s was settled, so %s was refused %s (refunded).", it, user, s.lines(r.Asked))
		return
	}
	units := func(of func(*decide.Line) int64) (lines []grants.Line) {
		for _, row := range r.Rows() {
			lines = append(lines, grants.Line{ItemID: row.ItemID, Quantity: of(row)})
		}
		return lines
	}
	given := units(func(row *decide.Line) int64 { return row.Quantity })
	if !r.ReceivedAt.IsZero() {
		// The stream's clock may be ahead of the database's.
		s.add(entry(slices.MinFunc([]time.Time{r.ReceivedAt, r.SettledAt()}, time.Time.Compare), "received"), "Received %s%s.", arrival(r, it), s.asking(r.Asked))
		s.waitFor(source, slices.Concat(r.Asked, given), r.ReceivedAt, r.SettledAt())
	}
	catalog := fmt.Sprintf("under catalog version %d (applied by %s)", r.CatalogVersion, s.AppliedBy[r.CatalogVersion])
	settled := entry(r.SettledAt(), "granted")
	for _, row := range r.Rows() {
		settled.Rows = append(settled.Rows, describeRow(row))
	}
	if len(r.Lines) < int(r.LineCount) {
		settled.Rows = append(settled.Rows, "some of its lines are missing from the ledger; run `grantworker audit`")
	}
	switch {
	case r.Outcome() == grants.Refused:
		s.add(entry(r.SettledAt(), "refused"), "Refused %s to %s, %s: %s.", it, user, catalog, refusal(r.Reason))
	case r.Imported:
		settled.Kind = "imported"
		s.add(settled, "Imported from an earlier system: %s gave %s %s.", it, user, s.lines(given))
	default:
		s.add(settled, "Granted %s to %s for %s, %s.", s.lines(given), user, it, catalog)
	}
	if r.Refunded() {
		taken, spent := units(func(row *decide.Line) int64 { return row.Revoked }), units((*decide.Line).Spent)
		s.add(entry(r.RefundedAt, "revoked"), "Revoked %s. Taken back: %s. Already spent: %s.", it, s.lines(taken), s.lines(spent))
	}
}

func arrival(r *decide.Entry, it string) string {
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
		if line.ItemID == 0 && line.SKU != "" {
			words = append(words, Number(line.Quantity)+" × SKU "+grants.Quote(line.SKU))
		} else if line.Quantity > 0 {
			words = append(words, Number(line.Quantity)+" × "+ItemName(s.Rules, line.ItemID))
		}
	}
	if len(words) == 0 {
		return "nothing"
	}
	return strings.Join(words, " and ")
}

// ItemName is an item's name and id, or its id alone if the catalog lacks it.
func ItemName(rules *catalog.Rules, id int64) string {
	if item := rules.Item(id); item != nil {
		return fmt.Sprintf("%s (item %d)", item.Name, id)
	}
	return fmt.Sprintf("item %d", id)
}

func describeRow(r *decide.Line) string {
	text := fmt.Sprintf("%s: %s of %s left", r.Key(r.ItemID), Number(r.Remaining), Number(r.Quantity))
	if spent := r.Spent(); spent > 0 {
		text += ", " + Number(spent) + " spent"
	}
	if r.Revoked > 0 {
		text += ", " + Number(r.Revoked) + " taken back"
	}
	return Printable(text)
}

func (s *story) spend(spend decide.Line) {
	how := ", through " + spend.Caller()
	switch spend.Purpose {
	case decide.ForRename:
		how = " on a change of name" + how
	case decide.ForImport:
		how = ", in the earlier system"
	}
	s.add(Entry{At: spend.At, Kind: "spent"}, "Spent %s from row %s%s.",
		s.lines([]grants.Line{{ItemID: spend.ItemID, Quantity: spend.Quantity}}), spend.From.Key(spend.ItemID), how)
}

func (s *story) parked(p report.ParkedEvent, kind, next string) {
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
