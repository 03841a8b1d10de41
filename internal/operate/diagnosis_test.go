package operate

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/store/report"
)

func TestDiagnoseNamesWhatIsWrongAndNothingElse(t *testing.T) {
	t.Parallel()
	now := time.Now()
	long := now.Add(-time.Hour)
	manual, err := os.ReadFile("../../docs/runbook.md")
	require.NoError(t, err)
	anchors := strings.NewReplacer("# ", "#", " ", "-", ":", "").Replace(strings.ToLower(string(manual)))
	for _, m := range meanings {
		require.True(t, strings.Contains(anchors, "#"+m.heading+"\n"), m.heading)
	}
	for name, c := range map[string]struct {
		change func(s *Status, live, bulk *LaneStatus)
		want   []string
	}{
		"a bulk backlog that moves": {func(_ *Status, _, bulk *LaneStatus) { bulk.Oldest, bulk.lastAck = long, now }, nil},
		"a busy worker":             {func(_ *Status, live, _ *LaneStatus) { live.pulls, live.InFlight, live.lastDelivery = 0, 5, now }, nil},
		"a stream being trimmed":    {func(s *Status, _, _ *LaneStatus) { s.Stream.Fill = 0.71 }, nil},
		"a worker that died busy": {func(_ *Status, live, _ *LaneStatus) {
			live.pulls, live.InFlight, live.lastDelivery, live.Oldest = 0, 5, long, long
		}, []string{"no_workers", "lane_stalled"}},
		"a bulk lane at a stand": {func(_ *Status, _, bulk *LaneStatus) { bulk.Oldest, bulk.lastAck = long, long }, []string{"lane_stalled"}},
		"no Redis":               {func(s *Status, _, _ *LaneStatus) { s.RedisAway = true }, []string{"redis_away"}},
		"a restore":              {func(s *Status, _, _ *LaneStatus) { s.Replay.BehindSince, s.Stream.Fill = now, 0.8 }, []string{"database_behind", "stream_nearly_full"}},
		"a listener that is away": {func(s *Status, _, _ *LaneStatus) {
			s.Results.Fill, s.Outbox = 1, report.OutboxBacklog{Results: 1, Oldest: long}
		}, []string{"results_nearly_full", "outbox_stuck"}},
	} {
		lanes := []LaneStatus{{Lane: client.Live, pulls: 1}, {Lane: client.Bulk}}
		s := Status{At: now, Stream: &StreamStatus{At: now, Lanes: lanes}, Replay: &ReplayStatus{}, Results: &ResultsStatus{}}
		c.change(&s, &lanes[0], &lanes[1])
		var codes []string
		for _, problem := range Diagnose(s) {
			codes = append(codes, problem.Code)
			require.NotEmpty(t, problem.Effect)
		}
		require.Equal(t, c.want, codes, name)
	}
}
