package checker

import (
	"encoding/json/v2"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/grantworker/grantworker/internal/rigs/drill/workload"
)

// Result is a result other than parked.
type Result struct {
	ID, UID, Outcome, Reason string
	Revision                 int
	RefundID                 string    `json:"refund_id"`
	ItemID                   int       `json:"item_id"`
	SettledAt                time.Time `json:"settled_at"`
	Items                    []ResultItem
	LeftOut                  workload.Items `json:"left_out"`
	Repaid                   workload.Items
}

// ResultItem is an item, with what a refund could not get of it.
type ResultItem struct {
	workload.Item
	Spent int
}

// items are the result's, with what a refund could not get.
func (r Result) items() (items workload.Items) {
	for _, item := range r.Items {
		if item.Quantity += item.Spent; item.Quantity != 0 {
			items = append(items, item.Item)
		}
	}
	return items
}

// AddResults adds a message of the results stream. It may be added more than once.
func (s *State) AddResults(subject string, body []byte) error {
	var message struct {
		Results []struct {
			Result
			Source     string
			BusinessID string `json:"business_id"`
		}
	}
	if err := json.Unmarshal(body, &message, json.MatchCaseInsensitiveNames(true)); err != nil {
		return fmt.Errorf("a result message on %s: %w", subject, err)
	}
	for _, r := range message.Results {
		if subject != "grants.results."+r.Outcome+"."+r.Source {
			return fmt.Errorf("result %s is on the subject %s", r.ID, subject)
		}
		if r.Outcome == "parked" && r.Reason == "failed" {
			s.Failed[r.ID] = Failure{Parking{r.Source, r.BusinessID, r.Reason}, r.SettledAt}
			continue
		}
		if r.Outcome == "parked" {
			s.ParkedResults[r.ID] = Parking{r.Source, r.BusinessID, r.Reason}
			continue
		}
		t := s.trace(workload.Key{Source: workload.SourceNumbers[r.Source], ID: r.BusinessID})
		if !slices.ContainsFunc(t.Results, func(earlier Result) bool { return reflect.DeepEqual(earlier, r.Result) }) {
			t.Results = append(t.Results, r.Result)
		}
	}
	return nil
}
