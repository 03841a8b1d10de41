package console

import (
	"net/http"
	"strings"
	"time"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/internal/operate"
	"github.com/grantworker/grantworker/store/admin"
	"github.com/grantworker/grantworker/store/report"
)

// orderPage is about an order, a message, or an id of any other source.
type orderPage struct {
	operate.Explanation
	About                subject
	Source, ID, Campaign string
	Items                []orderItem
	History              history
	// These say which actions have something to do.
	Revocable, Reinstatable bool
}

// orderItem is what has become of the units of one item.
type orderItem struct {
	Name                                 string
	Given, Spent, TakenBack, Ended, Left int64
	Until                                time.Time
}

func (c *console) order(v *visit) (err error) {
	p := orderPage{Source: v.r.FormValue("source"), ID: v.r.FormValue("id")}
	if p.Explanation, err = operate.Explain(v.r.Context(), c.Store, operate.Question{Source: p.Source, ID: p.ID}); err != nil {
		return err
	}
	if p.History, err = c.readHistory(v, report.TimelineQuery{Source: p.Source, ID: p.ID}, "source", "id"); err != nil {
		return err
	}
	if p.About = subjectOf(p.Source, p.ID); p.Source == grants.TypeCampaign {
		p.Campaign = p.About.ID
	}
	e := p.History.Entry
	if e != nil {
		p.addItems(e)
		undone := e.Reason != "" || !e.RefundedAt.IsZero()
		p.Reinstatable = undone && admin.Reinstatement{Source: p.Source, OrderIDs: []string{p.ID}, Preview: true}.Validate() == nil
	}
	live := p.Outcome == grants.Granted || p.Outcome == grants.PartlyRevoked || p.Outcome == grants.Parked
	p.Revocable = live && admin.Revocation{Source: p.Source, OrderID: p.ID, Preview: true}.Validate() == nil
	return v.show(http.StatusOK, "order", strings.TrimSuffix(sentence(p.About.Noun), ".")+" "+p.ID, p)
}

func (p *orderPage) addItems(e *decide.Entry) {
	for _, row := range e.Rows() {
		item := orderItem{itemName(p.History.Rules, row.ItemID), row.Quantity, row.Spent(), row.Revoked, row.Expired, row.Remaining, row.End(p.History.Rules)}
		if !item.Until.IsZero() && !item.Until.After(p.History.Now) {
			item.Ended, item.Left = item.Ended+item.Left, 0
		}
		p.Items = append(p.Items, item)
	}
}
