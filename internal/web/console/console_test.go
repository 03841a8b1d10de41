package console_test

import (
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/internal/rigs/fleettest"
	"github.com/grantworker/grantworker/internal/rigs/servers/servertest"
	"github.com/grantworker/grantworker/store/report"
)

func TestMain(m *testing.M) { os.Exit(servertest.Main(m)) }

const tokens = `[
	{"name":"support","token":"support-secret","scopes":["operate"]},
	{"name":"viewer","token":"viewer-secret","scopes":["read"]},
	{"name":"game","token":"game-secret","scopes":["spend","send:purchase"]}]`

const signInPage = "<h1>Sign in</h1>"

func newFleet(t *testing.T) *fleettest.Fleet {
	f := fleettest.New(t, "")
	f.Settings["GRANT_API_TOKENS"], f.Settings["GRANT_DATABASE_TIMEOUT"] = tokens, "20s"
	return f
}

// visitor keeps a cookie, and follows no redirect.
type visitor struct {
	t       *testing.T
	replica *fleettest.Replica
	cookie  *http.Cookie
	header  http.Header // of the last answer
}

func (v *visitor) try(line string, form url.Values) (status int, page string) {
	method, path, _ := strings.Cut(line, " ")
	req, err := http.NewRequestWithContext(v.t.Context(), method, v.replica.URL+path, strings.NewReader(form.Encode()))
	require.NoError(v.t, err)
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if v.cookie != nil {
		req.AddCookie(v.cookie)
	}
	response, err := http.DefaultTransport.RoundTrip(req)
	require.NoError(v.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(v.t, err)
	if v.header = response.Header; len(response.Cookies()) > 0 {
		v.cookie = response.Cookies()[0]
	}
	return response.StatusCode, string(body)
}

func (v *visitor) want(line string, form url.Values, status int) string {
	v.t.Helper()
	got, page := v.try(line, form)
	require.Equal(v.t, status, got, "%s: %s", line, page)
	return page
}

// follow fetches the page that the last answer redirected to.
func (v *visitor) follow() string {
	v.t.Helper()
	return v.want("GET "+v.header.Get("Location"), nil, http.StatusOK)
}

var tags = regexp.MustCompile(`<[^>]*>`)

// send posts a form that has to be accepted, and returns the text of the page that it leads to.
func (v *visitor) send(path string, form url.Values) string {
	v.t.Helper()
	v.want("POST "+path, form, http.StatusSeeOther)
	return html.UnescapeString(tags.ReplaceAllString(v.follow(), ""))
}

func signIn(t *testing.T, replica *fleettest.Replica, token string) *visitor {
	v := &visitor{t: t, replica: replica}
	v.want("POST /console/sign-in", url.Values{"token": {token}}, http.StatusSeeOther)
	return v
}

func TestSessions(t *testing.T) {
	f := newFleet(t)
	first, second := f.Start(), f.Start(fleettest.Settings{"GRANT_API_TOKENS": strings.Replace(tokens, "viewer-secret", "replaced", 1)})

	v := signIn(t, first, "support-secret")
	require.True(t, v.cookie.HttpOnly)
	require.Equal(t, http.SameSiteLaxMode, v.cookie.SameSite)
	require.NotContains(t, v.cookie.Value, "secret")
	v.replica = second
	require.Contains(t, v.want("GET /console", nil, 200), "<h1>Overview</h1>")
	require.Contains(t, v.header.Get("Content-Security-Policy"), "default-src 'none'")

	copied := &visitor{t: t, replica: first, cookie: v.cookie}
	v.want("POST /console/sign-out", nil, 303)
	require.Contains(t, copied.want("GET /console", nil, 200), signInPage)

	v = signIn(t, first, "viewer-secret")
	v.replica = second
	require.Contains(t, v.want("GET /console", nil, 200), signInPage, "the token was replaced")
	v.replica = first
	require.NotContains(t, v.want("GET /console", nil, 200), signInPage)
	_, err := f.DB.Exec(t.Context(), `update grantworker.console_sessions set expires_at = now()`)
	require.NoError(t, err)
	require.Contains(t, v.want("GET /console", nil, 200), "Your session has expired")
	require.Contains(t, v.want("POST /console/pause", url.Values{"note": {"typed"}}, 403), `value="/console/pause?note=typed"`)
	v.want("GET /", nil, 303)
	require.Equal(t, "/console", v.header.Get("Location"))

	for _, token := range []string{"", "wrong", "game-secret"} {
		v := &visitor{t: t, replica: first}
		v.want("POST /console/sign-in", url.Values{"token": {token}}, 303)
		require.Contains(t, v.follow(), `role="alert"`)
		require.Nil(t, v.cookie)
	}
	for _, next := range []string{"https://example.invalid/", "//example.invalid", `/console/parked/../../\example.invalid`} {
		v.want("POST /console/sign-in", url.Values{"token": {"viewer-secret"}, "next": {next}}, 303)
		require.Equal(t, "/console", v.header.Get("Location"))
	}
}

func TestOnlyOperateChangesAnything(t *testing.T) {
	f := newFleet(t)
	replica := f.Start()
	for i := range 51 {
		f.Publish(client.Live, "purchase", fmt.Sprintf("not an event \x00\xff %d", i))
	}
	f.AwaitAcked()
	ids := f.Rows(`select id from grantworker.parked_events order by id`)
	event, note := "/console/parked/"+ids[0], url.Values{"note": {"why"}}

	viewer, nobody := signIn(t, replica, "viewer-secret"), &visitor{t: t, replica: replica}
	require.NotContains(t, viewer.want("GET "+event, nil, 200), `id="discard"`)
	require.NotContains(t, nobody.want("GET "+event, nil, 200), "not an event")
	for _, v := range []*visitor{viewer, nobody} {
		for _, path := range []string{event + "/retry", event + "/correct", event + "/discard", "/console/parked/retry", "/console/parked/discard", "/console/pause", "/console/resume"} {
			v.want("POST "+path, note, 403)
		}
	}
	support := signIn(t, replica, "support-secret")
	support.want("GET "+event+"/discard?note=why", nil, 200)
	support.want("POST "+event+"/discard", nil, 422)
	support.want("POST "+event+"/discard", url.Values{"note": {"\u200b\u3000"}}, 422)
	support.want("POST "+event+"/discard", url.Values{"note": {"a\x00b"}}, 422)
	require.Equal(t, []string{"apply"}, f.Rows(`select action from grantworker.actions`))

	require.Contains(t, viewer.want("GET /console/parked", nil, 200), "after="+ids[24])
	require.Contains(t, viewer.want("GET /console/parked?reason=malformed&after="+ids[49], nil, 200), "#"+ids[50])
	for path, status := range map[string]int{
		"parked?reason=nonsense": 400, "parked/x": 404, "parked/999999": 404, "search?q=%00": 400, "search?q=%ff": 400, "templates/frame.html": 404,
	} {
		viewer.want("GET /console/"+path, nil, status)
	}
	require.Contains(t, support.send(event+"/discard", note), "Discarded event "+ids[0])
	late := support.send(event+"/discard", url.Values{"note": {"again"}})
	require.Contains(t, late, "was no longer parked, so this changed nothing")
	require.Regexp(t, `It was discarded(?s:.*)By support \(console\), .*: why`, late)
}

func TestTheConsoleIsRateLimited(t *testing.T) {
	v := signIn(t, newFleet(t).Start(fleettest.Settings{"GRANT_API_RATE": "1"}), "viewer-secret")
	require.Eventually(t, func() bool {
		status, _ := v.try("GET /console/nowhere", nil)
		return status == http.StatusTooManyRequests
	}, fleettest.Patience, 1)
	require.Equal(t, "1", v.header.Get("Retry-After"))
}

func TestTheChartCountsEachGrantOfTheFleetOnce(t *testing.T) {
	f := newFleet(t)
	total := func() (sum int64) {
		minutes, err := report.LastHour(t.Context(), f.Store)
		require.NoError(t, err)
		require.Len(t, minutes, 60)
		for _, m := range minutes {
			sum += m.Events
		}
		return sum
	}
	_, err := f.DB.Exec(t.Context(), `insert into grantworker.grant_counts (minute, events, backend) values (now() - interval '1 day', 5, 0)`)
	require.NoError(t, err)
	_, err = f.Store.Settle(t.Context(), []grants.Event{grants.Decode("registration", []byte(`{"uid":1}`))})
	require.NoError(t, err)
	require.EqualValues(t, 1, total(), "while its result is still in the outbox")

	f.Start()
	f.Start()
	var orders []string
	for i := range 300 {
		orders = append(orders, fmt.Sprintf(`{"order_id":%d,"uid":1,"item_id":10}`, i%200))
	}
	f.Publish(client.Live, "purchase", append(orders, "parked", `{"order_id":"refused","uid":1,"item_id":11,"quantity":3}`)...)
	f.AwaitAcked()
	f.AwaitRows(`select id from grantworker.outbox`)
	require.EqualValues(t, 201, total())
	require.Empty(t, f.Rows(`select minute from grantworker.grant_counts where backend = 0`), "old counts are pruned")
}
