package console

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/operate"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/admin"
	"github.com/grantworker/grantworker/store/report"
)

const (
	aboutRetry   = "A retry decides again under today's rules. What still has its cause stays parked."
	aboutDiscard = "This is final. A discarded event grants nothing, even if it is sent again."
)

// onEvent builds a form about the event that the path names. If another person or
// a worker gets to the event first, the form ends on what became of it.
func (c *console) onEvent(build func(*visit, parkedEvent) form) func(*visit) (form, error) {
	return func(v *visit) (form, error) {
		e, err := c.namedEvent(v)
		if err != nil {
			return form{}, err
		}
		page := with(e.URL, "back", v.Back())
		if e.Fate != nil && v.reading() {
			return form{}, elsewhere(page)
		}
		late := outcome{Lines: []string{fmt.Sprintf("Event %d was no longer parked, so this changed nothing.", e.ID)}, Warning: true, Next: page}
		if e.Fate != nil {
			return form{ReasonOptional: true, Act: func(context.Context, action.Operator) (outcome, error) { return late, nil }}, nil
		}
		f := build(v, e)
		act := f.Act
		f.Title, f.Back = fmt.Sprintf("%s event %d", f.Title, e.ID), page
		f.Fields = append(f.Fields, field{Name: "source", Value: e.Source}, field{Name: "id", Value: e.BusinessID})
		f.Act = func(ctx context.Context, by action.Operator) (outcome, error) {
			done, err := act(ctx, by)
			if isGone(err) {
				return late, nil
			} else if v.Back() != "" {
				done.Details = page
			}
			return done, err
		}
		return f, nil
	}
}

func (e parkedEvent) filter() report.ParkedFilter { return report.ParkedFilter{IDs: []int64{e.ID}} }

func (e parkedEvent) cause() string {
	return sentence(fmt.Sprintf("this %s is parked: %s", e.Type, e.Detail))
}

func (c *console) retryForm(_ *visit, e parkedEvent) form {
	return form{
		Title: "Retry", About: e.cause() + " " + aboutRetry, Button: "Retry", ReasonOptional: true,
		Act: func(ctx context.Context, by action.Operator) (outcome, error) {
			tally, err := admin.RetryParked(ctx, c.Store, e.filter(), by)
			if err == nil && len(tally) == 0 {
				err = report.NotParked(e.ID)
			}
			return tallied(fmt.Sprintf("Retried event %d.", e.ID), tally), err
		},
	}
}

func (c *console) correctForm(v *visit, e parkedEvent) form {
	payload := field{Name: "payload", Label: "The corrected event", Hint: "JSON. Put several events on a line each.", Rows: 8, Value: e.Shown()}
	if e.Omitted() > 0 { // Part of an event must not pass for all of it.
		payload.Value, payload.Hint = "", "The original is too long to edit here. Paste a shorter one, or use `grantworker parked retry --payload`."
	}
	return form{
		Title: "Correct", About: e.cause() + " The correction is settled in its place, and the original never grants.", Button: "Send the correction",
		Fields: []field{payload},
		Act: func(ctx context.Context, by action.Operator) (outcome, error) {
			tally, err := admin.CorrectParked(ctx, c.Store, e.ID, []byte(v.value("payload")), by)
			return tallied(fmt.Sprintf("Corrected event %d.", e.ID), tally), err
		},
	}
}

func (c *console) discardForm(_ *visit, e parkedEvent) form {
	return form{
		Title: "Discard", About: e.cause() + " " + aboutDiscard, Button: "Discard for good", Danger: true,
		Act: func(ctx context.Context, by action.Operator) (outcome, error) {
			discarded, err := admin.DiscardParked(ctx, c.Store, e.filter(), by)
			if err == nil && discarded == 0 {
				err = report.NotParked(e.ID)
			}
			return outcome{Lines: []string{fmt.Sprintf("Discarded event %d.", e.ID)}}, err
		},
	}
}

func (c *console) retrySetForm(v *visit) (form, error) {
	f := form{Title: "Retry parked events", About: aboutRetry, Button: "Retry", ReasonOptional: true}
	return c.onSet(v, f, func(ctx context.Context, filter report.ParkedFilter, by action.Operator) (int64, outcome, error) {
		tally, err := admin.RetryParked(ctx, c.Store, filter, by)
		return tally.Total(), tallied("Retried "+operate.Count(tally.Total(), "event")+".", tally), err
	})
}

func (c *console) discardSetForm(v *visit) (form, error) {
	f := form{Title: "Discard parked events", About: aboutDiscard, Button: "Discard for good", Danger: true}
	return c.onSet(v, f, func(ctx context.Context, filter report.ParkedFilter, by action.Operator) (int64, outcome, error) {
		n, err := admin.DiscardParked(ctx, c.Store, filter, by)
		return int64(n), outcome{Lines: []string{"Discarded " + operate.Count(int64(n), "event") + "."}}, err
	})
}

// onSet completes a form about the events that the filter selects. Those that
// are parked after the form was opened are left alone, since nobody has seen them.
func (c *console) onSet(v *visit, f form, act func(context.Context, report.ParkedFilter, action.Operator) (int64, outcome, error)) (form, error) {
	filter := v.parkedFilter()
	filter.Through, _ = strconv.ParseInt(v.value("through"), 10, 64) // or else all that are parked now
	counts, err := report.CountParked(v.r.Context(), c.Store, filter)
	if err != nil {
		return f, err
	}
	total, last, lines := int64(0), int64(0), []string{}
	for _, count := range counts {
		total, last = total+count.Events, max(last, count.LastID)
		lines = append(lines, sentence(words(count.Reason)+": "+operate.Count(count.Events, "event")+", the oldest from "+operate.Clock(count.Oldest)))
	}
	filter.Through = cmp.Or(filter.Through, last, -1)
	f.Back, f.Fields = v.filtered(parkedPath), []field{{Name: "through", Value: fmt.Sprint(filter.Through)}}
	for _, name := range filterParams {
		f.Fields = append(f.Fields, field{Name: name})
	}
	f.Preview = func(context.Context) ([]string, error) {
		if total == 0 {
			return nil, store.RequestError("no parked event matches the filter")
		}
		return append([]string{"Selected: " + operate.Count(total, "event") + selection(filter) + "."}, lines...), nil
	}
	f.Act = func(ctx context.Context, by action.Operator) (outcome, error) {
		n, done, err := act(ctx, filter, by)
		switch {
		case err != nil && n == 0:
			return done, err
		case err != nil:
			c.Log.Warn("a console action stopped early", "page", v.r.Pattern, "error", err)
			done.Lines, done.Warning = append(done.Lines, "It stopped there, for lack of time or of the database. Do it again for the rest, or use `grantworker parked`."), true
		case n == 0:
			done = outcome{Lines: []string{"Those events were no longer parked, so this changed nothing."}, Warning: true}
		}
		return done, nil
	}
	return f, nil
}

// selection says what a filter asks for, other than reasons.
func selection(f report.ParkedFilter) (text string) {
	for _, part := range []option{{f.Type, "of type"}, {f.BusinessID, "with the id"}, {f.Campaign, "in the campaign"}, {f.UID, "for user"}} {
		if part.Value != "" {
			text += " " + part.Text + " " + grants.Quote(part.Value)
		}
	}
	return text
}

// tallied tells how the events ended, after a first sentence.
func tallied(first string, tally grants.Tally) outcome {
	done := outcome{Lines: []string{first}}
	for _, count := range tally {
		ending := strings.ReplaceAll(string(count.Outcome), "_", " ")
		if count.Reason != "" {
			ending += " (" + words(count.Reason) + ")"
		}
		if count.Outcome == grants.Parked {
			ending, done.Warning = "still "+ending, true
		}
		if count.Events > 1 {
			ending += ": " + operate.Count(count.Events, "event") + ", such as "
		} else {
			ending += ": "
		}
		done.Lines = append(done.Lines, sentence(ending+count.Examples[0]))
	}
	return done
}
