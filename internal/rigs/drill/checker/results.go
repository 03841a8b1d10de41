package checker

import (
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/grantworker/grantworker/internal/rigs/drill/workload"
)

// Result is a result other than parked.
type Result struct{ ID, UID, Outcome, Reason, Items, SettledAt string }

// AddResults adds a message of the results stream. It may be added more than once.
func (s *State) AddResults(subject string, body []byte) error {
	var message struct {
		Results []struct {
			ID, Source, UID, Outcome, Reason string

			BusinessID string    `json:"business_id"`
			SettledAt  time.Time `json:"settled_at"`
			Items      workload.Items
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
		if result := (Result{r.ID, r.UID, r.Outcome, r.Reason, r.Items.String(), r.SettledAt.Format(time.RFC3339Nano)}); !slices.Contains(t.Results, result) {
			t.Results = append(t.Results, result)
		}
	}
	return nil
}
