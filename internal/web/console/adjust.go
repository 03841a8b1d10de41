package console

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/internal/config"
	"github.com/grantworker/grantworker/internal/operate"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/admin"
	"github.com/grantworker/grantworker/store/report"
)

func (v *visit) MayAdjust() bool { return v.Caller.May(config.ScopeAdjust) }

// A correction changes a backpack, or with preview only decides to. It says what it did, or would do.
type correction func(ctx context.Context, by action.Operator, preview bool) (outcome, error)

// correcting has one function preview a form and act on it, so that the two cannot differ.
func correcting(f form, ceiling int64, run correction) form {
	f.About += " Your token may move up to " + operate.Count(ceiling, "unit") + " at a time."
	f.Preview = func(ctx context.Context) ([]string, error) {
		would, err := run(ctx, action.Operator{}, true)
		return would.Lines, err
	}
	f.Act = func(ctx context.Context, by action.Operator) (outcome, error) { return run(ctx, by, false) }
	return f
}

// saying puts an outcome in words, in the tense that fits.
type saying struct {
	outcome
	preview bool
}

func (s *saying) did(would, did, rest string) {
	if s.preview {
		did = "This " + would
	}
	s.Lines = append(s.Lines, did+" "+rest+".")
}

func (s *saying) warn(phrase string) { s.Lines, s.Warning = append(s.Lines, sentence(phrase)), true }

// who names a user so that a wrong id stands out.
func who(b report.Backpack) string {
	if b.Name == "" {
		return "user " + grants.Quote(b.UID)
	}
	return fmt.Sprintf("%s (user %s)", grants.Quote(b.Name), grants.Quote(b.UID))
}

func (c *console) giveForm(v *visit) (form, error) { return c.adjustForm(v, false) }

func (c *console) takeForm(v *visit) (form, error) { return c.adjustForm(v, true) }

func (c *console) adjustForm(v *visit, takes bool) (form, error) {
	uid := v.value("uid")
	if err := grants.CheckID("the user's id", uid); err != nil {
		return form{}, store.RequestError(err.Error())
	}
	backpack, err := report.ReadBackpack(v.r.Context(), c.Store, uid)
	if err != nil {
		return form{}, err
	}
	rules := c.Store.KnownRules()
	f, verb := form{Title: "Give to " + who(backpack), About: "Stocks and limits apply as they do to an order.", Button: "Give"}, config.Give
	offered := func(item *catalog.Item) bool { return !item.Retired }
	if takes {
		f, verb = form{Title: "Take from " + who(backpack), About: "This takes no more than they have.", Button: "Take", Danger: true}, config.Take
		offered = func(item *catalog.Item) bool {
			return fmt.Sprint(item.ID) == v.value("item") || slices.ContainsFunc(backpack.Items, func(b report.Balance) bool { return b.ItemID == item.ID })
		}
	}
	items := itemOptions(rules, offered)
	if len(items) == 0 {
		return form{}, store.RequestErrorf("there is nothing to %s", verb)
	}
	// Without a ticket, the form's own id is what keeps a repeat from acting again.
	ownID := cmp.Or(v.value("key"), "console-"+rand.Text()[:10])
	f.Back, f.Fields = userURL(uid), []field{
		{Name: "uid"}, {Name: "key", Value: ownID},
		{Name: "item", Label: "Item", Options: items},
		{Name: "quantity", Label: "Quantity", Type: "number", Value: "1"},
		{Name: "ticket", Label: "Ticket", Optional: true, Hint: "A ticket acts once for each user, whoever sends it."},
	}
	if !takes {
		f.Fields = append(f.Fields, field{Name: "until", Label: "Valid until, in UTC", Type: "datetime-local", Optional: true})
	}
	ceiling := v.Caller.Ceilings.Of(verb)
	return correcting(f, ceiling, func(ctx context.Context, by action.Operator, preview bool) (outcome, error) {
		a := admin.Adjustment{ID: cmp.Or(v.value("ticket"), ownID), UID: uid, Takes: takes, By: by, Preview: preview, Ceiling: &ceiling}
		if err := v.readAdjustment(&a); err != nil {
			return outcome{}, err
		}
		r, err := admin.Adjust(ctx, c.Store, a)
		return adjusted(rules, backpack, a, r), err
	}), nil
}

func (v *visit) readAdjustment(a *admin.Adjustment) error {
	var errs [3]error
	a.ItemID, errs[0] = v.number("item", "the item")
	a.Quantity, errs[1] = v.number("quantity", "the quantity")
	a.ValidUntil, errs[2] = v.moment("until", "2006-01-02T15:04")
	return cmp.Or(errs[:]...)
}

func adjusted(rules *catalog.Rules, before report.Backpack, a admin.Adjustment, r admin.AdjustReport) outcome {
	s := saying{preview: a.Preview}
	switch {
	case !r.DoneAt.IsZero():
		s.warn(fmt.Sprintf("no change: this was done already as %s, at %s", grants.Quote(a.ID), operate.Clock(r.DoneAt)))
	case a.Takes:
		s.did("takes", "Took", units(rules, r.Items)+" from "+who(before))
	case a.ValidUntil.IsZero():
		s.did("gives", "Gave", units(rules, r.Items)+" to "+who(before))
	default:
		s.did("gives", "Gave", units(rules, r.Items)+" to "+who(before)+", valid until "+operate.Clock(a.ValidUntil)+" at the latest")
	}
	for _, b := range before.Items {
		if a.Preview && r.Items.Of(b.ItemID) > 0 {
			s.Lines = append(s.Lines, "They have "+units(rules, grants.Lines{{ItemID: b.ItemID, Quantity: b.Remaining}})+" now.")
		}
	}
	if r.Lacking != nil {
		s.warn("that is " + units(rules, r.Lacking) + " less than was asked")
	}
	if r.LeftOut != "" {
		s.warn("left out: " + r.LeftOut)
	}
	if r.Stranger && a.Preview {
		s.warn("this user has no name and no items, so check the id")
	}
	return s.outcome
}

// orderForm starts a form about the order that the link names. whose is for its sentences.
func (c *console) orderForm(v *visit, verb, about string) (f form, whose string, err error) {
	source, id := v.value("source"), v.value("id")
	e, err := operate.Explain(v.r.Context(), c.Store, operate.Question{Source: source, ID: id, Limit: 1})
	if whose = "its user"; e.Backpack != nil {
		whose = who(*e.Backpack)
	}
	return form{Title: verb + " " + e.Subject, About: about, Button: verb, Back: orderURL(source, id), Fields: []field{{Name: "source"}, {Name: "id"}}}, whose, err
}

func (c *console) revokeForm(v *visit) (form, error) {
	f, whose, err := c.orderForm(v, "Revoke", "This takes back what it gave, as a refund would. It pays no money back.")
	f.Danger = true
	ceiling := v.Caller.Ceilings.Of(config.Revoke)
	return correcting(f, ceiling, func(ctx context.Context, by action.Operator, preview bool) (outcome, error) {
		r, err := admin.Revoke(ctx, c.Store, admin.Revocation{Source: v.value("source"), OrderID: v.value("id"), By: by, Preview: preview, Ceiling: &ceiling})
		return revoked(c.Store.KnownRules(), whose, r), err
	}), err
}

func revoked(rules *catalog.Rules, whose string, r admin.RevokeReport) outcome {
	var taken, spent grants.Lines
	for _, item := range r.Items {
		taken = append(taken, grants.Line{ItemID: item.ItemID, Quantity: item.Quantity})
		if item.Spent > 0 {
			spent = append(spent, grants.Line{ItemID: item.ItemID, Quantity: item.Spent})
		}
	}
	s := saying{preview: r.Preview}
	switch {
	case r.Earlier > 0:
		s.warn("no change: it was revoked already")
	case r.Cancelled > 0:
		s.did("cancels", "Cancelled", "it before it reaches "+whose)
	default:
		s.did("takes back", "Took back", units(rules, taken)+" from "+whose)
	}
	if len(r.FromOthers) > 0 {
		s.warn("of that, " + units(rules, r.FromOthers) + " is from the rest of the backpack, in place of what was spent")
	}
	if spent != nil {
		s.warn(units(rules, spent) + " had been spent, and cannot be taken back")
	}
	if len(r.Repaid) > 0 {
		s.did("pays back", "Paid back", units(rules, r.Repaid))
	}
	return s.outcome
}

func (c *console) reinstateForm(v *visit) (form, error) {
	f, whose, err := c.orderForm(v, "Reinstate", "This undoes its refunds and revocations. If it was refused, it is decided again under today's rules.")
	ceiling := v.Caller.Ceilings.Of(config.Reinstate)
	return correcting(f, ceiling, func(ctx context.Context, by action.Operator, preview bool) (outcome, error) {
		r, err := admin.Reinstate(ctx, c.Store, admin.Reinstatement{Source: v.value("source"), OrderIDs: []string{v.value("id")}, By: by, Preview: preview, Ceiling: &ceiling})
		if err != nil {
			return outcome{}, err
		}
		s := saying{preview: preview}
		switch o := r.Orders[0]; o.Outcome {
		case "":
			return outcome{}, store.RequestError("it cannot be reinstated: " + o.Detail)
		case grants.Duplicate:
			s.warn("no change: there is nothing to undo")
		default:
			if s.did("gives", "Gave", units(c.Store.KnownRules(), o.Items)+" to "+whose); o.Undone > 0 {
				s.did("undoes", "Undid", operate.Count(int64(o.Undone), "refund"))
			}
			if o.Detail != "" {
				s.warn("left out: " + o.Detail)
			}
		}
		return s.outcome, nil
	}), err
}
