package api_test

import (
	"io"
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/rigs/fleettest"
	"github.com/grantworker/grantworker/internal/rigs/storetest"
)

func TestFindAndExportAUser(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1, fleettest.Settings{"GRANT_API_TOKENS": `[{"name":"shop","token":"shop-secret","scopes":["read"]},
		{"name":"legal","token":"legal-secret","scopes":["privacy"]}]`})
	r.settle(append(storetest.Many(100, `{"type":"purchase","order_id":"o%d","uid":"a/b","item_id":10}`), `{"type":"registration","uid":"a/b","name":"Straße Σ"}`)...)
	r.want(call{line: "GET /v1/users?name=" + url.QueryEscape("ＳTRASSE  ς")}, http.StatusOK, `{"users":[{"uid":"a/b","name":"Straße Σ"}]}`)
	r.want(call{line: "GET /v1/users?name=ada"}, http.StatusOK, `{"users":[]}`)
	r.want(call{line: "GET /v1/users?name=%00"}, http.StatusUnprocessableEntity, `{"code":"invalid"}`)
	r.want(call{line: "GET /v1/users"}, http.StatusUnprocessableEntity, `{"code":"invalid"}`)

	const path = "/v1/users/a%2Fb/export"
	r.want(call{line: "GET " + path}, http.StatusForbidden, "")
	r.want(call{line: "GET " + path, token: "legal-secret"}, http.StatusOK, `{"uid":"a/b","complete":true}`)

	breakTable := func(table string) {
		_, err := r.DB.Exec(t.Context(), `alter table grantworker.`+table+` rename uid to gone`)
		require.NoError(t, err)
	}
	breakTable("actions")
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, r.replicas[0].URL+path, nil)
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer legal-secret")
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	_, err = io.ReadAll(response.Body)
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)

	breakTable("users")
	r.try(call{line: "GET " + path, token: "legal-secret"}).require(t, http.StatusServiceUnavailable, "")
}
