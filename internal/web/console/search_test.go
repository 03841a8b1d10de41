package console_test

import (
	"fmt"
	"html"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/rigs/storetest"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/admin"
	"github.com/grantworker/grantworker/store/erase"
	"github.com/grantworker/grantworker/store/report"
)

var clerk = action.Operator{Name: "clerk", Note: "asked"}

func TestASearchShowsAllOfATicketsUsers(t *testing.T) {
	t.Parallel()
	const users = report.MaxMatches + 2
	f := newFleet(t)
	// The ids of these begin as the ticket's do, and come first.
	storetest.Settle(t, f.Store, storetest.Many(users, `{"type":"checkin","id":"4711:%d","uid":"4711","item_id":10}`)...)
	for n := range users {
		_, err := admin.Adjust(t.Context(), f.Store, admin.Adjustment{ID: "4711", UID: fmt.Sprint("user", n), ItemID: 10, Quantity: 1, By: clerk})
		require.NoError(t, err)
	}
	v := signIn(t, f.Start(), "viewer-secret")
	first := v.want("GET /console/search?q=4711", nil, 200)
	next := regexp.MustCompile(`rel="next" href="([^"]+)"`).FindStringSubmatch(first)
	require.NotNil(t, next, "the page leads to the rest")
	second := v.want("GET "+html.UnescapeString(next[1]), nil, 200)
	require.NotContains(t, second, `rel="next"`)
	for n := range users {
		require.Equal(t, 1, strings.Count(first+second, fmt.Sprintf(`uid=user%d"`, n)), n)
	}
}

func TestTheConsoleSaysThatAUserWasErased(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	storetest.Settle(t, f.Store, `{"type":"purchase","order_id":"A","uid":"ada","item_id":10}`)
	_, err := erase.Users(t.Context(), f.Store, erase.Request{UIDs: []string{"ada"}, By: clerk})
	require.NoError(t, err)
	v := signIn(t, f.Start(), "viewer-secret")
	v.want("GET /console/search?q=ada", nil, 303)
	page := v.follow()
	require.Contains(t, page, "This user was erased")
	require.NotContains(t, page, "Nothing is known")
}
