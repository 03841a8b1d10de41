package console

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/internal/operate"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/report"
)

// entry is a moment in the words of support. Its Title reads on into About, and its Notes are sentences.
type entry struct {
	At          time.Time
	Tone, Title string
	About       subject
	Notes       []string
	Changes     []change
	By          action.Operator
}

// subject names an order, a message or the like. ID is the part that is shown as it is.
type subject struct{ Noun, ID, URL string }

type change struct {
	Item  string
	Units int64
}

// Signed has a true minus sign, which is as wide as the plus.
func (c change) Signed() string {
	if c.Units < 0 {
		return "−" + operate.Number(-c.Units)
	}
	return "+" + operate.Number(c.Units)
}

func subjectOf(source, id string) subject {
	s := subject{source, id, orderURL(source, id)}
	first, _, _ := strings.Cut(id, ":")
	switch source {
	case grants.TypePurchase:
		s.Noun = "order"
	case grants.TypeLike:
		s.Noun = "message"
	case grants.TypeExchange:
		s.Noun = "shop purchase"
	case grants.TypeRegistration:
		s.ID = ""
	case grants.TypeCampaign:
		s.ID = first
	case grants.TypeAdjustment:
		s.Noun, s.ID = "ticket", first
	}
	return s
}

func itemName(rules *catalog.Rules, id int64) string {
	if item := rules.Item(id); item != nil {
		return item.Name
	}
	return operate.ItemName(rules, id)
}

// units words lines by their items' names alone.
func units(rules *catalog.Rules, lines grants.Lines) string {
	var parts []string
	for _, line := range rules.Resolve(lines) {
		name := itemName(rules, line.ItemID)
		if line.ItemID == 0 {
			name = "SKU " + grants.Quote(line.SKU)
		}
		if line.Quantity != 0 {
			parts = append(parts, operate.Number(max(line.Quantity, -line.Quantity))+" × "+name)
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "nothing")
}

// teller fills in the entry of a moment.
type teller struct {
	entry
	rules *catalog.Rules
	m     report.Moment
}

func (t *teller) title(tone, title string) { t.Tone, t.Title = tone, title }

// note adds a sentence, unless there is nothing to put in it.
func (t *teller) note(format, text string) {
	if text != "" && text != "nothing" {
		t.Notes = append(t.Notes, sentence(fmt.Sprintf(format, text)))
	}
}

func tell(rules *catalog.Rules, m report.Moment, ofOrder bool) entry {
	t := teller{entry{At: m.At, By: m.Action.By}, rules, m}
	if m.Source > 0 && m.Source != grants.SourceRequest {
		t.About = subjectOf(rules.SourceName(m.Source), m.BusinessID)
	}
	for _, line := range m.Changes {
		t.Changes = append(t.Changes, change{itemName(rules, line.ItemID), line.Quantity})
	}
	switch m.Kind {
	case report.Granted, report.Bought:
		t.granted()
	case report.Spent, report.Renamed:
		t.spent()
	case report.Amended:
		t.amended()
	case report.Taken:
		t.title("bad", "Taken by support for")
	case report.Ended:
		t.title("", "Expired, from")
	case report.TurnedDown:
		t.turnedDown()
	case report.Parked, report.Dismissed:
		t.parked()
	case report.Acted:
		t.title("", "Handled by staff")
		t.note("%s", m.Action.Summary)
	}
	if ofOrder && m.Kind != report.Bought && m.Own.String() != m.Changes.String() {
		t.note("Of these, %s came from here", units(rules, m.Own))
	}
	return t.entry
}

func (t *teller) granted() {
	e := t.m.Entry
	switch {
	case e.Imported:
		t.title("good", "Carried over from the earlier system:")
	case e.Source == grants.SourceAdjustment:
		t.title("good", "Given by support for")
	case e.Source == grants.SourceExchange:
		t.title("good", "Bought")
		t.About.Noun, t.About.ID = "in the shop", ""
	case e.Source == grants.SourceRegistration, e.Source == grants.SourceLike:
		t.title("good", "Reward for")
	default:
		t.title("good", "Received from")
	}
	if len(e.Bundles) > 0 {
		t.note("It was for %s", units(t.rules, e.Asked))
	}
	t.note("Left out: %s", e.Detail)
	for _, row := range e.Rows() {
		if end := row.End(t.rules); !end.IsZero() && row.At.Equal(t.At) {
			t.note("%s", itemName(t.rules, row.ItemID)+" valid until "+operate.Clock(end))
		}
	}
}

func (t *teller) spent() {
	switch e := t.m.Entry; {
	case t.m.Kind == report.Renamed:
		t.title("calm", strings.TrimSpace("Changed name "+e.Detail))
	case e.Source != grants.SourceRequest:
		t.title("calm", "Spent in the earlier system, from")
	case e.Detail != "":
		t.title("calm", "Spent on "+strconv.Quote(e.Detail))
	default:
		t.title("calm", "Spent")
	}
}

func (t *teller) amended() {
	step := t.m.Step
	switch {
	case step.Amendment == nil:
		t.title("", "Caught up on an earlier refund of")
		return
	case step.Act == decide.Adoption:
		t.title("", "Matched the earlier refund of")
	case step.Act == decide.Reinstatement:
		t.title("good", "Reinstated")
	case step.Act == decide.Reversal:
		t.title("good", "Refund reversed for")
	case step.Act == decide.Revocation:
		t.title("bad", "Revoked")
	case step.Items != nil:
		t.title("bad", "Partly refunded")
		t.note("It covered %s", units(t.rules, step.Items))
	default:
		t.title("bad", "Refunded")
	}
	if step.RefundID != "" {
		t.note("The refund's id is %s", strconv.Quote(step.RefundID))
	}
	var others grants.Lines
	for _, draw := range step.Draws {
		if draw.From != draw.Boundary && draw.Quantity > 0 {
			others = append(others, grants.Line{ItemID: draw.ItemID, Quantity: draw.Quantity})
		}
	}
	t.note("%s came out of the rest of the backpack, in place of what had been spent", units(t.rules, grants.Sum(others)))
	t.note("%s had been spent, and could not be taken back", units(t.rules, step.Shortfall))
}

func (t *teller) turnedDown() {
	e := t.m.Entry
	if e.Source != grants.SourceRequest {
		t.title("bad", "Refused")
		t.note("%s", cmp.Or(operate.WhyRefused(e), "it was granted later"))
		t.note("It was for %s", units(t.rules, e.Asked))
		return
	}
	attempts := map[decide.Purpose]string{decide.ForRename: "change name", decide.ForBuy: "buy"}
	t.title("bad", "Could not "+cmp.Or(attempts[e.Lines[0].Purpose], "spend"))
	if e.Answer.Denial == decide.NotEnough {
		t.note("They had only %s", operate.Number(e.Answer.Remaining)+" × "+itemName(t.rules, e.Answer.ItemID))
	} else {
		t.note("%s", cmp.Or(e.Detail, words(e.Reason)))
	}
}

func (t *teller) parked() {
	p := t.m.Event
	event := grants.Decode(p.Type, p.Payload)
	t.About = subjectOf(p.Source, p.BusinessID)
	if t.title("warn", "Parked"); t.m.Kind == report.Dismissed {
		t.title("", "Discarded or corrected")
	}
	if event.Amends() {
		t.Title += " a " + words(grants.Reason(p.Type)) + " of"
	}
	t.About.URL = fmt.Sprintf("%s/parked/%d", home, p.ID)
	t.note("%s", p.Detail)
	if event.Flaw == "" {
		t.note("It is for %s", units(t.rules, grants.Sum(event.Items)))
	}
	if t.m.Kind == report.Parked {
		t.note("%s", operate.WayOut(p.Reason))
	}
}
