package operate

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
)

// mostDraws is how many backpack rows one sentence names.
const mostDraws = 10

func undoes(s decide.Step) bool {
	return s.Amendment != nil && (s.Act == decide.Reversal || s.Act == decide.Reinstatement)
}

func refundName(reversal bool, id string) string {
	name := "the refund"
	if id != "" {
		name = "refund " + grants.Quote(id)
	}
	if reversal {
		return "the reversal of " + name
	}
	return name
}

// step tells of a refund, a reversal or what followed from one.
func (s *story) step(r *decide.Entry, step decide.Step, beforeOrder bool) {
	var (
		it, kind                = s.name(r.Boundary), "revoked"
		text                    string
		taken, returned, repaid []*decide.Line
	)
	switch {
	case step.Amendment == nil:
		text = "The refunds that stand of " + it + " were made good from units that it got."
	case step.Act == decide.Adoption:
		text = fmt.Sprintf("The earlier refund of %s turned out to be %s.", it, refundName(false, step.RefundID))
	case step.Act == decide.Reinstatement:
		kind, text = "reinstated", "Reinstated "+it+"."
	case step.Act == decide.Reversal:
		kind, text = "reinstated", fmt.Sprintf("Reversed %s of %s.", refundName(false, step.RefundID), it)
	case step.Act == decide.Revocation:
		text = "Revoked " + it + "."
	case step.Items != nil:
		text = fmt.Sprintf("%s covered %s of %s.", capital(refundName(false, step.RefundID)), s.lines(step.Items), it)
	default:
		text = fmt.Sprintf("%s covered all of %s.", capital(refundName(false, step.RefundID)), it)
	}
	for _, l := range step.Draws {
		switch {
		case l.Purpose == decide.ForBuy:
			repaid = append(repaid, l)
		case l.Quantity < 0:
			returned = append(returned, l)
		default:
			taken = append(taken, l)
		}
	}
	refunds := kind == "revoked" && step.Amendment != nil && step.Act != decide.Adoption
	if refunds && beforeOrder {
		text += " That was before it had been settled."
	} else if refunds || taken != nil {
		text += " Taken back: " + s.draws(taken, r.Boundary) + "."
	}
	if undoes(step) && step.AfterGrant || returned != nil {
		text += " Returned: " + s.draws(returned, r.Boundary) + "."
	}
	if step.Shortfall != nil {
		text += " Shortfall, already spent: " + s.lines(step.Shortfall) + "."
	}
	if r.Source == grants.SourceExchange {
		text += " Price returned: " + s.draws(repaid, r.Boundary) + "."
	}
	s.add(s.about(r.Boundary, step.At, kind), "%s", text)
}

// draws says which units went from or to which rows. It names no row of the order itself.
func (s *story) draws(draws []*decide.Line, order grants.Boundary) string {
	var words []string
	for _, l := range draws[:min(len(draws), mostDraws)] {
		text, way := s.units(l.ItemID, max(l.Quantity, -l.Quantity)), " from row "
		if l.Quantity < 0 {
			way = " to row "
		}
		if l.From != order {
			text += way + l.From.Key(l.ItemID)
		}
		if s.Rules.IsPass(l.ItemID) {
			text += ", or " + durationWords(l.PassTime.Abs()) + " of the pass"
		}
		words = append(words, text)
	}
	if more := len(draws) - mostDraws; more > 0 {
		words = append(words, "units of "+Count(int64(more), "more row"))
	}
	return cmp.Or(strings.Join(words, " and "), "nothing")
}

// durationWords writes a length of time, to the second or, from a day on, to the hour.
func durationWords(d time.Duration) string {
	if hours := int64(d.Round(time.Hour).Hours()); hours >= 24 {
		return strings.TrimSuffix(fmt.Sprintf("%dd %dh", hours/24, hours%24), " 0h")
	}
	return d.Round(time.Second).String()
}

// drawnByAnother tells what another entry did to the rows of the order that was asked about.
func (s *story) drawnByAnother(l decide.Line) {
	units, other := s.draws([]*decide.Line{&l}, grants.Boundary{}), s.name(l.Boundary)
	switch {
	case l.Purpose == decide.ForTake:
		s.add(s.about(l.Boundary, l.At, "taken"), "Took %s, for %s.", units, other)
	case l.Purpose == decide.ForBuy:
		s.add(s.about(l.Boundary, l.At, "reinstated"), "Returned %s, since %s was revoked.", units, other)
	case l.Quantity < 0:
		s.add(s.about(l.Boundary, l.At, "reinstated"), "Returned %s, which a refund of %s had taken.", units, other)
	default:
		s.add(s.about(l.Boundary, l.At, "taken"), "A refund of %s took %s, in place of units that had been spent.", other, units)
	}
}
