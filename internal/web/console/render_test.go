package console

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/operate"
	"github.com/grantworker/grantworker/internal/web/access"
)

func TestProseShowsQuotedIDsAsTheyAre(t *testing.T) {
	for _, id := range []string{`q"uote`, `back\slash`, "a\u3000b", "👩\u200d🚀", "שלום", "<b>`x`</b>"} {
		require.Equal(t, `user <span class="quoted">"`+exact(id)+`"</span>, <code>a &lt;b&gt;</code> &#34;&lt;`, prose("user "+grants.Quote(id)+", `a <b>` \"<"))
	}
	require.EqualValues(t, `<bdi class="exact unseen" title="&lt;\x00\xff&#34;">&lt;\x00\xff&#34;</bdi>`, exact("<\x00\xff\""))
}

// A real lane would take a minute to count as stalled.
func TestAStalledLaneStandsOut(t *testing.T) {
	now, page := time.Now(), httptest.NewRecorder()
	status := operate.Status{Stream: &operate.StreamStatus{At: now, Lanes: []operate.LaneStatus{
		{Lane: client.Live, Lag: 3, Events: 3, Oldest: now.Add(-5 * time.Minute)}, {Lane: client.Bulk},
	}}}
	status.Problems = operate.Diagnose(status)
	v := &visit{w: page, r: httptest.NewRequest(http.MethodGet, home, nil), Caller: &access.Caller{}}
	require.NoError(t, v.show(http.StatusOK, "overview", "Overview", newOverview(status, nil)))
	require.Regexp(t, `(?s)Players are waiting.*id="live" class="card bad".*stalled.*for up to 5 minutes.*id="bulk" class="card "`, page.Body.String())
}
