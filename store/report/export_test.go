package report_test

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/rigs/storetest"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/admin"
	"github.com/grantworker/grantworker/store/report"
)

func export(t *testing.T, s *store.Store, uid string) (e report.Export) {
	t.Helper()
	var out bytes.Buffer
	require.NoError(t, report.WriteExport(t.Context(), s, uid, &out))
	require.NoError(t, json.Unmarshal(out.Bytes(), &e, json.RejectUnknownMembers(true)))
	require.True(t, e.Complete)
	return e
}

func TestAnExportHasEverythingOfOneUserAndNothingOfAnother(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, "")
	live(t, r.Store, "")
	storetest.Settle(t, r.Store,
		`{"type":"refund","order_id":"A","refund_id":"R","items":[{"item_id":11}]}`, `{"type":"refund_reversal","order_id":"A","refund_id":"R"}`,
		`{"type":"like","message_id":"bobs","author_uid":"bob","liker_uid":"ada"}`,
		`{"type":"like","message_id":"bobs","author_uid":"ada","liker_uid":"bob"}`,
		`{"type":"purchase","order_id":"B","uid":"ada","item_id":10}`,
		`{"type":"purchase","order_id":"A","uid":"bob","item_id":10}`,
		`{"type":"refund_reversal","order_id":"A","refund_id":"nobody named"}`,
		`{"type":"purchase","order_id":"later","uid":"ada","item_id":10,"deliver_at":"2095-01-01T00:00:00Z"}`,
		`{"type":"like","message_id":"m","author_uid":"bob","liker_uid":"ada"}`, `[{"uid":"bob"},{"uid":"ada"}]`, `[{"uid":"adam","note":"ada"}]`,
		`{"type":"campaign","campaign":"invite","uid":"bob","item_id":"none","email":"bob@example.com","inviter_uid":"ada"}`,
		`{"type":"purchase","order_id":"junk","uid":"ada","item_id":99}`)
	_, err := admin.DiscardParked(t.Context(), r.Store, report.ParkedFilter{BusinessID: "junk"}, action.Operator{Name: "eve", Note: "a test order"})
	require.NoError(t, err)

	e := export(t, r.Store, "ada")
	kinds := map[string]int{}
	for _, l := range e.Ledger {
		kinds[l.Kind]++
	}
	require.Equal(t, map[string]int{"granted": 7, "spent": 2, "taken_back": 1, "returned": 1, "refused": 1, "denied": 1}, kinds)
	require.Equal(t, "Ada L", e.Backpack.Name)
	require.NotEmpty(t, e.Limits)
	require.Equal(t, []report.ExportedLike{{MessageID: "bobs"}}, e.Likes)
	require.Equal(t, []report.ExportedPost{{MessageID: "hit", LikeCount: 11}, {MessageID: "m", Likers: 1}}, e.Messages)
	var reasons []string
	for _, p := range e.Parked {
		reasons = append(reasons, p.Reason)
	}
	require.Equal(t, []string{"conflict", "conflict", "waiting", "scheduled", "conflict", "malformed", "malformed"}, reasons)
	require.Contains(t, e.Dismissed[0].Payload, `"item_id":99`)
	require.Equal(t, "a test order", e.Actions[0].Note)
	text, err := json.Marshal(e)
	require.NoError(t, err)
	require.NotRegexp(t, `bob\b`, string(text))
	require.Empty(t, export(t, r.Store, "nobody").Ledger)
}

type watched struct {
	bytes.Buffer
	first func()
	most  int
}

func (w *watched) Write(data []byte) (int, error) {
	if w.most = max(w.most, len(data)); w.Len() == 0 {
		w.first()
	}
	return w.Buffer.Write(data)
}

func TestAnExportIsOneSnapshotOrNoJSON(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, "")
	storetest.Settle(t, r.Store, storetest.Many(1000, `{"type":"purchase","order_id":"o%d","uid":"ada","item_id":10}`)...)
	out := &watched{first: func() {
		storetest.Settle(t, r.Store, `{"type":"like","message_id":"too late","author_uid":"bob","liker_uid":"ada"}`)
	}}
	require.NoError(t, report.WriteExport(t.Context(), r.Store, "ada", out))
	require.Equal(t, 1000, bytes.Count(out.Bytes(), []byte(`"granted"`)))
	require.NotContains(t, out.String(), "too late")
	require.Less(t, out.most, out.Len()/10)

	out = &watched{first: func() { r.Exec(`alter table grantworker.actions rename to gone`) }}
	require.Error(t, report.WriteExport(t.Context(), r.Store, "ada", out))
	require.NotZero(t, out.Len())
	require.False(t, jsontext.Value(out.Bytes()).IsValid())
}
