package console

import (
	"net/http"
	"net/url"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/store/report"
)

func userURL(uid string) string { return with(home+"/user", "uid", uid) }

// orderURL has the id in its query, since a path cannot hold every id.
func orderURL(source, id string) string {
	if grants.CheckName("", source) != nil { // Only a malformed event has such a source.
		return with(home+"/parked", "id", id)
	}
	return home + "/order?" + url.Values{"source": {source}, "id": {id}}.Encode()
}

func campaignURL(name string) string { return home + "/campaigns/" + url.PathEscape(name) }

type matches struct {
	report.Matches
	NamesURL, TicketsURL string
}

// search lists all that the text can mean, since one number can be an order, a user and a
// message. It goes straight to the page of a match that is the only one.
func (c *console) search(v *visit) error {
	if v.Query = v.value("q"); v.Query == "" {
		return v.redirect(home)
	}
	found, err := report.Search(v.r.Context(), c.Store, report.SearchQuery{Text: v.Query, AfterName: v.r.FormValue("after"), AfterTicket: v.r.FormValue("after_ticket")})
	if err != nil {
		return err
	}
	var pages []string
	for _, user := range found.Users {
		pages = append(pages, userURL(user.UID))
	}
	for _, order := range found.Orders {
		pages = append(pages, orderURL(order.Source, order.ID))
	}
	for _, name := range found.Campaigns {
		pages = append(pages, campaignURL(name))
	}
	// A name is never followed unseen, since it may only resemble the text.
	if len(pages) == 1 && len(found.Named) == 0 {
		return v.redirect(pages[0])
	}
	m := matches{Matches: found}
	if found.MoreNames != "" {
		m.NamesURL = with(v.Here(), "after", found.MoreNames)
	}
	if found.MoreTickets != "" {
		m.TicketsURL = with(v.Here(), "after_ticket", found.MoreTickets)
	}
	return v.show(http.StatusOK, "search", "Search for "+v.Query, m)
}
