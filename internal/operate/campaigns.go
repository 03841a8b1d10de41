package operate

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/wire"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/report"
)

// maxCampaignMessages is how many of a lane's messages are read to count campaigns. Each may hold 1,000 events.
const maxCampaignMessages = 5000

// Campaigns is the progress of campaigns.
type Campaigns struct {
	Campaigns []report.Campaign `json:"campaigns"`
	// StreamProblem says why events that wait in the stream may be missing from the counts.
	StreamProblem string `json:"stream_problem,omitempty"`
}

// ReadCampaigns counts all campaigns, or the one that is named. It fails only if Postgres
// does, or with a [store.NotFoundError]. js is nil where there is no NATS.
func ReadCampaigns(ctx context.Context, s *store.Store, js jetstream.JetStream, ns client.Namespace, only string) (c Campaigns, err error) {
	var stream *StreamStatus
	if js == nil {
		c.StreamProblem = "GRANT_NATS_URL is not set"
	} else if stream, err = ReadStream(ctx, js, ns); err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		c.StreamProblem = fmt.Sprintf("read the stream %s: %v", ns.Stream(), err)
	}
	c.Campaigns, err = report.Campaigns(ctx, s, only, func(yield func([]string) bool) {
		if stream == nil {
			return
		}
		if err := stream.eachCampaignMessage(ctx, ns, yield); err != nil {
			c.StreamProblem = err.Error()
		}
	})
	return c, err
}

// eachCampaignMessage yields the business ids in each message from the lanes' first unacked ones on.
func (s *StreamStatus) eachCampaignMessage(ctx context.Context, ns client.Namespace, yield func([]string) bool) error {
	var events []grants.Event
	for _, lane := range s.Lanes {
		for next, read := lane.first, 0; lane.Lag > 0 && next <= s.info.State.LastSeq; read++ {
			msg, err := wire.FirstFrom(ctx, s.stream, ns.Subject(lane.Lane, grants.TypeCampaign), next)
			if err != nil {
				return fmt.Errorf("read the stream %s: %w", s.Name, err)
			} else if msg == nil {
				break
			} else if read == maxCampaignMessages {
				return fmt.Errorf("only the first %s of the %s lane were read", Count(maxCampaignMessages, "message"), lane.Lane)
			}
			var ids []string
			events, next = grants.AppendMessage(events[:0], grants.TypeCampaign, msg.Data), msg.Sequence+1
			for i := range events {
				if e := &events[i]; e.Flaw == "" {
					ids = append(ids, e.BusinessID())
				}
			}
			if !yield(ids) {
				return nil
			}
		}
	}
	return nil
}
