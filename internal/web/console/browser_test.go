package console_test

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/internal/rigs/fleettest"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/admin"
)

var screenshots = flag.String("screenshots", "", "a folder in which to save a picture of each page")

type browser struct {
	t   *testing.T
	ctx context.Context
}

func findChromium(t *testing.T) string {
	for _, name := range []string{
		"chromium", "chromium-browser", "google-chrome",
		"/Applications/Chromium.app/Contents/MacOS/Chromium", "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
	} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	require.FailNow(t, "Chromium is not installed; run scripts/require.sh chromium")
	return ""
}

func newBrowser(t *testing.T) browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(findChromium(t)), chromedp.DisableGPU, chromedp.WSURLReadTimeout(fleettest.Patience),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.IgnoreCertErrors, chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, cancel := context.WithTimeout(context.Background(), 3*fleettest.Patience)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	require.NoError(t, chromedp.Do(ctx, chromedp.EmulateViewport(1200, 760)))
	return browser{t, ctx}
}

// load runs steps that end on another page, and checks its status.
func (b browser) load(status int, steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	response, err := chromedp.RunResponse(b.ctx, steps...)
	require.NoError(b.t, err)
	require.EqualValues(b.t, status, response.Status, b.text("body"))
}

func click(selector string) chromedp.Action[chromedp.Void] {
	return chromedp.Click(chromedp.CSS(selector))
}

func (b browser) fill(selector, text string) {
	b.t.Helper()
	b.evaluate[string](fmt.Sprintf(`document.querySelector(%q).value = %q`, selector, text))
}

func (b browser) evaluate[T any](script string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script))
	require.NoError(b.t, err)
	return value
}

func (b browser) text(selector string) string {
	b.t.Helper()
	return b.evaluate[string](fmt.Sprintf(`document.querySelector(%q).innerText`, selector))
}

func (b browser) open(address string) {
	b.t.Helper()
	b.load(http.StatusOK, chromedp.Navigate(address))
}

// press clicks something that leads to a page.
func (b browser) press(selector string) {
	b.t.Helper()
	b.load(http.StatusOK, click(selector))
}

func (b browser) signIn(site string) {
	b.t.Helper()
	b.open(site)
	b.fill("#token", "support-secret")
	b.press("#sign-in")
}

func (b browser) value(selector string) string {
	b.t.Helper()
	return b.evaluate[string](fmt.Sprintf(`document.querySelector(%q).value`, selector))
}

// await reloads the page until an element has a text.
func (b browser) await(selector, text string) {
	b.t.Helper()
	fleettest.Await(b.t, func(t *assert.CollectT) {
		_, err := chromedp.RunResponse(b.ctx, chromedp.Reload())
		require.NoError(t, err)
		require.Contains(t, b.text(selector), text)
	})
}

func (b browser) search(text string) {
	b.t.Helper()
	b.fill("#q", text)
	b.load(http.StatusOK, click("#search"))
}

// inspect checks what must hold of every page, on a phone and on a desk.
func (b browser) inspect(name string) {
	b.t.Helper()
	require.Zero(b.t, b.evaluate[int](`document.querySelectorAll("script, main img, main b, [onerror]").length`), "markup got into %s", name)
	require.Empty(b.t, b.evaluate[[]string](`performance.getEntriesByType("resource").map(r => r.name).filter(n => !n.startsWith(location.origin))`))
	require.Equal(b.t, "15px", b.evaluate[string](`getComputedStyle(document.body).fontSize`), "%s lacks its stylesheet", name)
	type screen struct {
		width  int64
		scheme string
	}
	screens := []screen{{375, "dark"}, {1200, "light"}}
	if *screenshots != "" {
		screens = append([]screen{{375, "light"}, {1200, "dark"}}, screens...)
	}
	for _, screen := range screens {
		require.NoError(b.t, chromedp.Do(b.ctx, chromedp.EmulateViewport(screen.width, 760)))
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: screen.scheme}},
		})
		require.NoError(b.t, err)
		require.LessOrEqual(b.t, b.evaluate[int64](`document.documentElement.scrollWidth`), screen.width, "%s scrolls sideways", name)
		if *screenshots != "" {
			picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
			require.NoError(b.t, err)
			require.NoError(b.t, os.WriteFile(filepath.Join(*screenshots, fmt.Sprintf("%s-%d-%s.png", name, screen.width, screen.scheme)), picture, 0o600))
		}
	}
}

func TestASupportSessionInABrowser(t *testing.T) {
	const markup, name = `</pre><script>alert(1)</script><img src=x onerror=alert(1)>`, `<b>ada</b>`
	f := newFleet(t)
	replica := f.Start()
	_, err := admin.Pause(t.Context(), f.Store, action.Operator{Name: "support"}, action.PauseTarget{Source: "checkin"})
	require.NoError(t, err)
	f.Publish(client.Live, "registration", `{"uid":20001,"name":"`+name+`"}`)
	f.Publish(client.Live, "purchase", `{"order_id":"A1001","uid":20001,"item_id":100}`, `{"order_id":"A1002","uid":20001,"item_id":11,"quantity":2}`)
	f.AwaitAcked()
	for _, line := range []string{markup, `{"order_id":"A1001","uid":20002,"item_id":1}`, `{"order_id":"` + markup + `","uid":20002,"item_id":77}`} {
		f.Publish(client.Live, "purchase", line)
		f.AwaitAcked()
	}
	f.Publish(client.Live, "refund", `{"order_id":"A1002"}`)
	f.AwaitAcked()
	earlier := f.Rows(`select sum(400 + (250 * sin(n / 7.0))::int + n * 37 % 90) + 3 from generate_series(1, 50) n`)[0]
	_, err = f.DB.Exec(t.Context(), `insert into grantworker.grant_counts (minute, backend, events)
		select date_trunc('minute', now()) - n * interval '1 minute', 0, 400 + (250 * sin(n / 7.0))::int + n * 37 % 90 from generate_series(1, 50) n`)
	require.NoError(t, err)

	b := newBrowser(t)
	b.load(http.StatusOK, chromedp.Navigate(replica.URL+"/console/search?q=A1002"))
	b.fill("#token", "wrong")
	b.load(http.StatusOK, click("#sign-in"))
	b.inspect("sign-in")
	b.fill("#token", "support-secret")
	b.load(http.StatusOK, click("#sign-in"))
	require.Contains(t, b.text(".summary"), `Order "A1002" was granted to user "20001" and then revoked`)
	require.Empty(t, b.evaluate[string](`document.cookie`))

	b.load(http.StatusOK, click(".brand"))
	require.Equal(t, earlier, b.evaluate[string](`document.querySelector("#granted").innerText.replaceAll(",", "")`))
	require.Equal(t, 60, b.evaluate[int](`document.querySelectorAll(".chart rect").length`))
	require.Equal(t, "2", b.text("#parked"))
	require.Contains(t, b.text("#stock"), "9 of 10")
	require.Contains(t, b.text(".pause"), "The source checkin is paused")
	b.inspect("overview")

	b.search(" 20001 ")
	require.Equal(t, name, b.text(".name"))
	require.Contains(t, b.text(".history"), "A1001")
	b.inspect("user")
	b.search(markup)
	require.Contains(t, b.text(".summary"), markup)
	b.inspect("order")
	b.search("nothing")
	require.Contains(t, b.text(".summary"), "Nothing has this id")

	b.load(http.StatusOK, click(`nav a[href="/console/parked"]`))
	b.inspect("parked")
	id := f.Rows(`select id from grantworker.parked_events where reason = 'malformed'`)[0]
	b.load(http.StatusOK, click("#event-"+id))
	require.Equal(t, markup, b.text("#payload"))
	b.inspect("event")
	b.load(http.StatusOK, click("#retry"))
	require.Contains(t, b.text("#done"), "Still parked (unreadable)")

	// Another port is the same site, so the browser does send the cookie.
	elsewhere := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><form method="post" action="%s/console/parked/%s/discard"><input name="note" value="x"><button>Go</button>`, replica.URL, id)
	}))
	t.Cleanup(func() { elsewhere.CloseClientConnections(); elsewhere.Close() })
	b.load(http.StatusOK, chromedp.Navigate(elsewhere.URL))
	b.load(http.StatusForbidden, click("button"))
	require.Contains(t, b.text("main"), "another site")
	require.Empty(t, f.Rows(`select parked_id from grantworker.dismissed_events`))

	b.load(http.StatusOK, chromedp.Navigate(replica.URL+"/console/parked/"+id))
	b.load(http.StatusOK, click("#discard"))
	b.fill("#note", "not an event")
	b.load(http.StatusOK, click("#confirm"))
	require.Equal(t, []string{"retry support (console) ", "discard support (console) not an event"},
		f.Rows(`select concat_ws(' ', action, acted_by, note) from grantworker.actions where action in ('retry', 'discard') order by id`))
	require.Equal(t, []string{id}, f.Rows(`select parked_id from grantworker.dismissed_events`))

	b.load(http.StatusOK, click("#sign-out"))
	require.Equal(t, "Sign in", b.text("h1"))
}
