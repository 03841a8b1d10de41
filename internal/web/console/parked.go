package console

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/operate"
	"github.com/grantworker/grantworker/store"
)

const (
	pageEvents = 50
	// shownPayloadBytes keeps a page small whatever was sent.
	shownPayloadBytes = 64 << 10
)

type parkedList struct {
	store.ParkedPage
	Reason grants.Reason
	Counts []store.ParkedSummary
}

func (c *console) parkedList(v *visit) (err error) {
	var filter store.ParkedFilter
	list := parkedList{Reason: grants.Reason(v.r.FormValue("reason"))}
	if list.Reason != "" {
		filter.Reasons = []grants.Reason{list.Reason}
	}
	after, _ := strconv.ParseInt(v.r.FormValue("after"), 10, 64) // or else the first page
	if list.ParkedPage, err = c.Store.ListParked(v.r.Context(), filter, after, pageEvents); err != nil {
		return err
	}
	if list.Counts, err = c.Store.CountParked(v.r.Context(), store.ParkedFilter{}); err != nil {
		return err
	}
	return show(v, http.StatusOK, "parked", "Parked events", list)
}

type parkedEvent struct {
	store.ParkedEvent
	Lines []string
	// Omitted counts the bytes of the payload that are not shown.
	Omitted int64
}

// namedEvent reads the event that the path names.
func (c *console) namedEvent(v *visit) (store.ParkedEvent, error) {
	id, err := strconv.ParseInt(v.r.PathValue("id"), 10, 64)
	if err != nil {
		return store.ParkedEvent{}, store.NotFoundError("the id of a parked event is a number")
	}
	return c.Store.ParkedByID(v.r.Context(), id)
}

func (c *console) parkedEvent(v *visit) error {
	p, err := c.namedEvent(v)
	if err != nil {
		return err
	}
	shown := p.Payload[:min(len(p.Payload), shownPayloadBytes)]
	e := parkedEvent{p, strings.Split(string(shown), "\n"), int64(len(p.Payload) - len(shown))}
	return show(v, http.StatusOK, "event", "Parked event "+strconv.FormatInt(p.ID, 10), e)
}

func (v *visit) operator() store.Operator {
	return store.Operator{Name: v.Caller.Name + " (console)", Note: strings.TrimSpace(v.r.PostFormValue("note"))}
}

// done tells what came of an action.
type done struct {
	Event store.ParkedEvent
	Tally grants.Tally
}

func (c *console) retry(v *visit) error {
	p, err := c.namedEvent(v)
	if err != nil {
		return err
	}
	tally, err := c.Store.RetryParked(v.r.Context(), store.ParkedFilter{IDs: []int64{p.ID}}, store.Operator{Name: v.operator().Name})
	if err != nil {
		return err
	}
	return show(v, http.StatusOK, "done", "Retried", done{p, tally})
}

func (c *console) discard(v *visit) error {
	by := v.operator()
	if by.Note == "" || len(by.Note) > 1000 || operate.Printable(by.Note) != by.Note {
		return store.RequestError("say in one short line why the event is discarded; nothing was changed")
	}
	p, err := c.namedEvent(v)
	if err != nil {
		return err
	}
	discarded, err := c.Store.DiscardParked(v.r.Context(), store.ParkedFilter{IDs: []int64{p.ID}}, by)
	if err != nil {
		return err
	}
	if discarded == 0 {
		return store.NotFoundError("the event was settled or discarded a moment before, so nothing was changed")
	}
	return show(v, http.StatusOK, "done", "Discarded", done{Event: p})
}
