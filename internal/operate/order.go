package operate

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
)

// receipt tells all that an entry of the ledger holds.
func (s *story) receipt(r *decide.Entry) {
	if isTake(r) {
		draws := slices.DeleteFunc(slices.Clone(r.Lines), func(l *decide.Line) bool { return l.Purpose != decide.ForTake })
		s.add(s.about(r.Boundary, r.SettledAt(), "taken"), "Took %s, for %s.", s.draws(draws, grants.Boundary{}), s.name(r.Boundary))
		return
	}
	steps := r.Steps(s.Rules, s.Contents, slices.Concat(s.Corrections, s.Expiries))
	early := steps[:slices.IndexFunc(append(slices.Clip(steps), decide.Step{AfterGrant: true}), func(s decide.Step) bool { return s.AfterGrant })]
	undone := slices.IndexFunc(early, undoes)
	// A refund that comes first writes the receipt, which then has the refund's times.
	refundFirst := len(early) > 0 && early[0].At.Equal(r.SettledAt()) && !undoes(early[0]) && (r.Reason == "" || r.Reason == grants.Refunded || undone >= 0)
	if !r.ReceivedAt.IsZero() && !refundFirst {
		s.received(r)
	}
	switch {
	case refundFirst:
	case r.Reason != "":
		s.refused(r, r.SettledAt())
	case undone >= 0:
		s.add(s.about(r.Boundary, r.SettledAt(), "refused"), "Refused %s to user %s.", s.name(r.Boundary), grants.Quote(r.UID))
	}
	for _, step := range early {
		s.step(r, step, refundFirst)
	}
	switch {
	case r.Reason == "" && !r.AwaitsOrder():
		s.granted(r, undone >= 0)
	case r.Reason != "" && refundFirst:
		s.refused(r, early[len(early)-1].At)
	}
	for _, step := range steps[len(early):] {
		s.step(r, step, false)
	}
}

func isTake(r *decide.Entry) bool { return r.Source == grants.SourceAdjustment && r.Refunded() }

func (s *story) received(r *decide.Entry) {
	it := s.name(r.Boundary)
	if r.Source == grants.SourceLike {
		it = "the like that took " + it + " over the threshold"
	}
	// The stream's clock may be ahead of the database's.
	at := slices.MinFunc([]time.Time{r.ReceivedAt, r.SettledAt()}, time.Time.Compare)
	s.add(s.about(r.Boundary, at, "received"), "Received %s%s.", it, s.asking(r.Asked))
	s.waitFor(s.Rules.SourceName(r.Source), slices.Concat(r.Asked, given(r)), r.ReceivedAt, r.SettledAt())
}

func given(r *decide.Entry) (lines []grants.Line) {
	for _, row := range r.Rows() {
		lines = append(lines, grants.Line{ItemID: row.ItemID, Quantity: row.Quantity})
	}
	return lines
}

func (s *story) catalog(r *decide.Entry) string {
	return fmt.Sprintf("under catalog version %d (applied by %s)", r.CatalogVersion, s.AppliedBy[r.CatalogVersion])
}

func (s *story) refused(r *decide.Entry, at time.Time) {
	entry, it, user := s.about(r.Boundary, at, "refused"), s.name(r.Boundary), grants.Quote(r.UID)
	if r.Reason == grants.Refunded {
		s.add(entry, "Since its refund had come first, %s was refused, and user %s did not get %s (refunded).", it, user, s.lines(r.Asked))
	} else {
		s.add(entry, "Refused %s to user %s, %s: %s.", it, user, s.catalog(r), refusalWords(r))
	}
}

func refusalWords(r *decide.Entry) string { return fmt.Sprintf("%s (%s)", WhyRefused(r), r.Reason) }

// WhyRefused says why an order was refused, or returns "" if it was not. Not every receipt stores a sentence.
func WhyRefused(r *decide.Entry) string {
	if r.Reason == "" {
		return ""
	}
	why := map[grants.Reason]string{
		grants.SoldOut:      "there was not enough stock",
		grants.LimitReached: "it would have taken the user over an item's limit",
		grants.Retired:      "an item was retired",
		grants.Refunded:     "its refund came first",
		grants.Erased:       "the user had been erased",
		grants.Cancelled:    "the campaign had been revoked",
	}
	return cmp.Or(r.Detail, why[r.Reason], string(r.Reason))
}

func (s *story) granted(r *decide.Entry, afterAll bool) {
	entry, it, user, items := s.about(r.Boundary, r.SettledAt(), "granted"), s.name(r.Boundary), grants.Quote(r.UID), s.lines(given(r))
	for _, row := range r.Rows() {
		if entry.Rows = append(entry.Rows, s.row(row)); !r.Imported {
			entry.At = row.At
		}
	}
	if !r.Whole() {
		entry.Rows = append(entry.Rows, "some of its lines are missing from the ledger; run `grantworker audit`")
	}
	leftOut := ""
	if r.Detail != "" {
		leftOut = " Left out: " + r.Detail + "."
	}
	switch request := s.Requests[r.BusinessID]; {
	case r.Imported:
		entry.Kind = "imported"
		s.add(entry, "Imported from an earlier system: %s gave user %s %s.", it, user, items)
	case r.Source == grants.SourceExchange && request != nil:
		s.add(entry, "User %s bought %s for %s in %s, %s.%s", user, items, s.lines(request.Paid()), it, s.catalog(r), leftOut)
	case afterAll:
		s.add(entry, "Granted %s to user %s for %s after all, %s.%s", items, user, it, s.catalog(r), leftOut)
	default:
		s.add(entry, "Granted %s to user %s for %s, %s.%s", items, user, it, s.catalog(r), leftOut)
	}
	for _, row := range r.Rows() {
		if units := s.endedButOpen(row); units > 0 {
			s.ended(slices.MaxFunc([]time.Time{row.At, row.End(s.Rules)}, time.Time.Compare), r.Boundary, row.ItemID, units)
		}
	}
}

// endedButOpen counts the units of a row that have ended, although no write has closed the row yet.
func (s *story) endedButOpen(row *decide.Line) int64 {
	if end := row.End(s.Rules); end.IsZero() || end.After(s.Now) {
		return 0
	}
	return row.Remaining
}

// row describes a backpack row as it is now.
func (s *story) row(r *decide.Line) string {
	left := r.Remaining - s.endedButOpen(r)
	text := fmt.Sprintf("%s: %s of %s left", r.Key(r.ItemID), Number(left), Number(r.Quantity))
	note := func(units int64, what string) {
		if units > 0 {
			text += ", " + Number(units) + " " + what
		}
	}
	note(r.Spent(), "spent")
	note(r.Revoked, "taken back")
	note(r.Expired+s.endedButOpen(r), "ended")
	if end := r.End(s.Rules); left > 0 && !end.IsZero() {
		text += ", until " + Clock(end)
	}
	return Printable(text)
}
