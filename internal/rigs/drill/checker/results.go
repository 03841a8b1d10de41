package checker

import (
	"context"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/go-json-experiment/json"

	"github.com/grantworker/grantworker/internal/rigs/drill/workload"
)

// Result is a result other than parked.
type Result struct{ ID, UID, Outcome, Reason, Items, SettledAt string }

// ReadResults adds what is on the results stream.
func (s *State) ReadResults(ctx context.Context, js jetstream.JetStream) error {
	stream, err := js.Stream(ctx, "GRANT_RESULTS")
	if err != nil {
		return err
	}
	last := stream.CachedInfo().State.LastSeq
	if last == 0 {
		return nil
	}
	consumer, err := stream.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{})
	if err != nil {
		return err
	}
	messages, err := consumer.Messages(jetstream.PullMaxBytes(8 << 20))
	if err != nil {
		return err
	}
	defer messages.Stop()
	for read := uint64(0); read < last; {
		msg, err := messages.Next(jetstream.NextContext(ctx))
		if err != nil {
			return fmt.Errorf("after result message %d of %d: %w", read, last, err)
		}
		meta, err := msg.Metadata()
		if err != nil {
			return err
		}
		read = meta.Sequence.Stream
		if err := s.addResults(msg.Subject(), msg.Data()); err != nil {
			return fmt.Errorf("result message %d: %w", read, err)
		}
	}
	return nil
}

func (s *State) addResults(subject string, body []byte) error {
	var message struct {
		Results []struct {
			ID, Source, UID, Outcome, Reason string

			BusinessID string `json:"business_id"`
			SettledAt  string `json:"settled_at"`
			Items      workload.Items
		}
	}
	if err := json.Unmarshal(body, &message, json.MatchCaseInsensitiveNames(true)); err != nil {
		return err
	}
	for _, r := range message.Results {
		if subject != "grants.results."+r.Outcome+"."+r.Source {
			return fmt.Errorf("result %s is on the subject %s", r.ID, subject)
		}
		if r.Outcome == "parked" {
			s.ParkedResults[r.ID] = Parking{r.Source, r.BusinessID, r.Reason}
			continue
		}
		t := s.trace(workload.Key{Source: workload.SourceNumbers[r.Source], ID: r.BusinessID})
		if result := (Result{r.ID, r.UID, r.Outcome, r.Reason, r.Items.String(), r.SettledAt}); !slices.Contains(t.Results, result) {
			t.Results = append(t.Results, result)
		}
	}
	return nil
}
