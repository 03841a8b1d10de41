package console_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/rigs/drill/link"
	"github.com/grantworker/grantworker/internal/rigs/fleettest"
)

func TestSessionsBehindTLSAndThroughOutages(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	database, err := url.Parse(f.Settings["GRANT_DATABASE_URL"])
	require.NoError(t, err)
	postgres, err := link.Open(database.Host)
	require.NoError(t, err)
	t.Cleanup(postgres.Cut)
	database.Host = postgres.Addr()
	replica := f.Start(fleettest.Settings{"GRANT_DATABASE_URL": database.String()})
	restore := func() {
		require.NoError(t, postgres.Restore())
		replica.AwaitReady()
	}
	target, err := url.Parse(replica.URL)
	require.NoError(t, err)
	proxy := httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(target))
	t.Cleanup(func() { proxy.CloseClientConnections(); proxy.Close() })

	b := newBrowser(t)
	postgres.Cut()
	b.signIn(proxy.URL)
	require.Contains(t, b.text(".alert"), "you are not signed in")
	b.inspect("sign-in-away")
	restore()
	b.load(http.StatusOK, chromedp.Reload())
	require.Empty(t, f.Rows(`select digest from grantworker.console_sessions`), "the history holds no token")
	b.signIn(proxy.URL)
	require.Equal(t, proxy.URL+"/console", b.evaluate[string](`location.href`))
	jar, err := chromedp.Call(b.ctx, network.GetCookies, network.GetCookiesParams{})
	require.NoError(t, err)
	require.True(t, jar.Cookies[0].Secure)

	// What was typed outlasts both the session and an outage.
	b.open(proxy.URL + "/console/pause?what=purchase")
	b.fill("#note", "the shop is down")
	execute(t, f, `delete from grantworker.console_sessions`)
	b.load(http.StatusForbidden, click("#confirm"))
	require.Contains(t, b.text(".alert"), "Your session has expired")
	b.fill("#token", "support-secret")
	b.press("#sign-in")
	postgres.Cut()
	b.load(http.StatusServiceUnavailable, click("#confirm"))
	b.inspect("form-away")
	restore()
	b.press("#again")
	require.Contains(t, b.text(".pause"), "The source purchase is paused: the shop is down")

	postgres.Cut()
	b.load(http.StatusServiceUnavailable, click("#sign-out"))
	require.Contains(t, b.text("main"), "cannot be ended until Postgres is back")
	require.NoError(t, postgres.Restore())
	f.AwaitRows(`select digest from grantworker.console_sessions`) // The page tries again by itself.
}
