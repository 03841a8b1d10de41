package operate

import (
	"context"
	"time"

	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/report"
)

// ReplayStatus says what a replay can do, and whether one is needed.
type ReplayStatus struct {
	// ReachesTo is the time since which the stream holds every event.
	ReachesTo time.Time `json:"reaches_to"`
	// ShortSeconds is how much of the replay window was trimmed early, to make room.
	ShortSeconds float64 `json:"short_seconds"`
	// BehindSince is when the workers found that the database lacks acked events.
	BehindSince time.Time `json:"behind_since,omitzero"`
}

// ReadReplay reads the part of a status that needs both Postgres and NATS.
func ReadReplay(ctx context.Context, s *store.Store, stream *StreamStatus) (*ReplayStatus, error) {
	info := stream.info
	trimming, err := report.ReadTrimming(ctx, s, info.Created)
	if err != nil {
		return nil, err
	}
	status := &ReplayStatus{ReachesTo: trimming.CompleteSince, BehindSince: trimming.BehindSince}
	if trimming.ShortUntil.After(stream.At) {
		status.ShortSeconds = trimming.ShortUntil.Sub(stream.At).Round(time.Second).Seconds()
	}
	// The records do not cover an operator's purges, nor trims that a restore has forgotten.
	switch recorded := !status.ReachesTo.IsZero() && info.State.FirstSeq <= trimming.UpTo+1; {
	case recorded:
	case info.State.FirstSeq <= 1 && (info.State.Msgs == 0 || info.Created.Before(info.State.FirstTime)):
		status.ReachesTo = info.Created
	case info.State.Msgs > 0:
		status.ReachesTo = info.State.FirstTime
	default:
		status.ReachesTo = stream.At
	}
	return status, nil
}
