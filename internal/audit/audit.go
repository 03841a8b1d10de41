// Package audit checks the database's invariants, and that the stream has
// dropped nothing.
package audit

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/consumer/binding"
	"github.com/grantworker/grantworker/internal/operate"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/admin"
	"github.com/grantworker/grantworker/store/report"
)

const (
	// streamTimeout allows for a long list of deleted messages.
	streamTimeout = 30 * time.Second
	// clockSkew is how far the clocks of servers and workers may be apart.
	clockSkew = time.Minute
)

// Report is what an audit found.
type Report struct {
	report.Audit
	Stream        string `json:"stream"`
	StreamChecked bool   `json:"stream_checked"`
	// StreamNote says why the stream was not checked.
	StreamNote string `json:"stream_note,omitempty"`

	// gaps are the unexplained ones of the stream that was created at that time.
	gaps    []report.Span
	created time.Time
}

// earlierStream stands for whatever a stream held that was deleted and made again.
var earlierStream = report.Span{}

// Run audits the database and, unless js is nil, the stream. A stream that
// cannot be read is a discrepancy, so that the rest is still reported.
func Run(ctx context.Context, s *store.Store, js jetstream.JetStream, ns client.Namespace) (*Report, error) {
	audit, err := report.RunAudit(ctx, s)
	if err != nil {
		return nil, err
	}
	r := &Report{Audit: audit, Stream: ns.Stream()}
	if js == nil {
		r.StreamNote = "GRANT_NATS_URL is not set"
		return r, nil
	}
	switch info, err := readStream(ctx, js, r.Stream); {
	case errors.Is(err, jetstream.ErrStreamNotFound) && r.FirstReceived.IsZero():
		r.StreamNote = "it does not exist yet"
	case errors.Is(err, jetstream.ErrStreamNotFound):
		r.StreamNote = "it does not exist"
		r.add("stream_missing", "Events came from a stream that is not there; check GRANT_NATS_URL and GRANT_NAMESPACE", 1, r.Stream)
	case err != nil:
		r.Unreadable(err)
	default:
		return r, r.checkStream(ctx, s, info)
	}
	return r, nil
}

// Unreadable records why NATS could not be asked, or why its answer would mean nothing.
func (r *Report) Unreadable(err error) {
	if errors.Is(err, binding.ErrMismatch) {
		r.StreamNote = "it is not bound to this database"
		r.add("stream_mismatch", "The database and the stream do not belong together", 1, err.Error())
		return
	}
	r.StreamNote = "it could not be read"
	r.add("stream_unreadable", "The stream could not be read", 1, err.Error())
}

func (r *Report) add(check, problem string, count int64, examples ...string) {
	r.Discrepancies = append(r.Discrepancies, report.Discrepancy{Check: check, Problem: problem, Count: count, Examples: examples})
}

func readStream(ctx context.Context, js jetstream.JetStream, name string) (*jetstream.StreamInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, streamTimeout)
	defer cancel()
	stream, err := js.Stream(ctx, name)
	if err != nil {
		return nil, err
	}
	if info := stream.CachedInfo(); info.State.NumDeleted == 0 || info.Config.Retention != jetstream.LimitsPolicy {
		return info, nil
	}
	return stream.Info(ctx, jetstream.WithDeletedDetails(true))
}

func (r *Report) checkStream(ctx context.Context, s *store.Store, info *jetstream.StreamInfo) error {
	// Read after the stream's state: a trim is recorded before it happens.
	explained, err := report.ExplainedGaps(ctx, s, info.Created)
	if err != nil {
		return err
	}
	r.created = info.Created
	trimming, err := report.ReadTrimming(ctx, s, info.Created)
	if err != nil {
		return err
	}
	if since := trimming.BehindSince; !since.IsZero() {
		r.add("database_behind", operate.BehindText, 1, "noticed at "+operate.Clock(since))
	}

	began := info.Created
	if info.State.Msgs > 0 && info.State.FirstTime.Before(began) {
		began = info.State.FirstTime // it was restored from a backup
	}
	accepted := len(explained) > 0 && explained[0] == earlierStream
	if !accepted && !r.FirstReceived.IsZero() && r.FirstReceived.Add(clockSkew).Before(began) {
		r.gaps = append(r.gaps, earlierStream)
		r.add("stream_replaced", "The stream was made anew, and whatever the old one held unsettled is gone", 1,
			fmt.Sprintf("%s begins at %s, but events have come since %s", r.Stream, operate.Clock(began), operate.Clock(r.FirstReceived)))
	}

	if info.Config.Retention != jetstream.LimitsPolicy {
		r.StreamNote = "its retention removes each message once it is acked, so a gap shows nothing"
		return nil
	}
	r.StreamChecked = true
	var messages int64
	var examples []string
	for _, gap := range without(gapsOf(info.State), explained) {
		r.gaps, messages = append(r.gaps, gap), messages+int64(gap.Last-gap.First+1)
		if len(examples) < report.MaxExamples {
			examples = append(examples, describe(gap))
		}
	}
	if messages > 0 {
		r.add("stream_gap", "A message is gone from the stream that no worker trimmed, and may not have been settled", messages, examples...)
	}
	return nil
}

// HasGaps reports whether there is anything for [Report.AcceptGaps] to accept.
func (r *Report) HasGaps() bool { return len(r.gaps) > 0 }

// AcceptGaps keeps later audits from reporting the gaps that this one found, and
// takes them out of the report.
func (r *Report) AcceptGaps(ctx context.Context, s *store.Store, by action.Operator) (accepted []report.Discrepancy, err error) {
	if !r.HasGaps() {
		return nil, nil
	}
	if err := admin.AcceptGaps(ctx, s, r.created, r.gaps, by); err != nil {
		return nil, err
	}
	var rest []report.Discrepancy
	for _, d := range r.Discrepancies {
		if d.Check == "stream_gap" || d.Check == "stream_replaced" {
			accepted = append(accepted, d)
		} else {
			rest = append(rest, d)
		}
	}
	r.Discrepancies, r.gaps = rest, nil
	return accepted, nil
}
