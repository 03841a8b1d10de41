package api_test

import (
	"encoding/json/jsontext"
	"flag"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/rigs/fleettest"
	"github.com/grantworker/grantworker/internal/web/api"
)

func TestScopes(t *testing.T) {
	r := newRig(t, 1)
	for c, allowed := range map[call][]string{
		backpack("ada"):                                    {"site"},
		{line: "GET /v1/users/ada/history"}:                {"site"},
		{line: "GET /v1/items"}:                            {"site"},
		{line: "GET /v1/items/1"}:                          {"site"},
		{line: "GET /v1/receipts/purchase/A"}:              {"site", "till"},
		{line: "GET /v1/receipts/registration/A"}:          {"site"},
		use("ada", 10, 1, "a"):                             {"game"},
		rename("ada", "Ada", "b"):                          {"game"},
		wear("ada", 2):                                     {"game"},
		{line: "DELETE /v1/users/ada/badge"}:               {"game"},
		event(purchase("A", "ada", 10, 1)):                 {"till"},
		event(refund("B")):                                 {"bank"},
		event(`{"type":"refund_reversal","order_id":"B"}`): {},
		exchange("ada", 10, 1, "c"):                        {"stall"},
		get("/v1/users/ada/offers"):                        {"site"},
		get("/v1/receipts/exchange/stall:c"):               {"site", "stall"},
	} {
		for _, name := range []string{"game", "site", "till", "stall", "bank", "support"} {
			c.token = name + "-secret"
			require.Equal(t, slices.Contains(allowed, name), r.try(c).status != http.StatusForbidden, "%s: %+v", name, c)
		}
		c.token = "shop-secre"
		require.Equal(t, "Bearer", r.want(c, 401, "").header.Get("WWW-Authenticate"))
	}
	require.EqualValues(t, 2, r.streamed())
	_, metrics := r.replicas[0].Get("/metrics")
	require.Contains(t, metrics, `grantworker_api_request_seconds_count{code="403",operation="get-backpack"} 5`)
	require.Contains(t, metrics, `grantworker_api_request_seconds_count{code="409",operation="buy-item"} 1`)
}

func TestBadRequestsAreProblems(t *testing.T) {
	r := newRig(t, 1)
	r.buy("A", "ada", 10, 5)
	spend := func(body string) call { return call{line: "POST /v1/users/ada/items/10/use", body: body, key: "k"} }
	for c, status := range map[call]int{
		backpack("%00"): 422, backpack("%ff"): 422, backpack("%20a"): 422, backpack(strings.Repeat("a", 129)): 422,
		use("a%00", 10, 1, "k"): 422, use("ada", 10, 1, ""): 422, use("ada", 10, 1, "\xff"): 422, use("ada", 10, 1, strings.Repeat("k", 256)): 422,
		use("ada", 0, 1, "k"): 422, use("ada", 10, 0, "k"): 422, use("ada", 10, -1, "k"): 422, wear("%00", 2): 422,
		spend(""): 400, spend("{"): 400, spend(`{"quantity":1,"quantity":2}`): 400, spend(`{"qty":2}`): 422, spend(`{"Quantity":2}`): 422,
		spend(`{"quantity":1.5}`): 422, spend(`{"quantity":"2"}`): 422, spend(`{"quantity":1e30}`): 422, spend(`null`): 422, spend(`{"quantity":null}`): 422,
		{line: "POST /v1/users/ada/name", body: `{"name":"a\u0000"}`, key: "k"}:  422,
		{line: "POST /v1/users/ada/name", body: "{\"name\":\"\xff\"}", key: "k"}: 400,
		{line: "GET /v1/items/99999999999999999999"}:                             422,
		{line: "GET /v1/receipts/purchase/%00"}:                                  422,
		{line: "GET /v1/receipts/%00/A"}:                                         422,
		{line: "GET /v1/users/ada/history?cursor=x"}:                             422,
		{line: "GET /v1/users/ada/history?limit=1&limit=2"}:                      422,
		{line: "GET /v1/users/ada/history?limit=501"}:                            422,
		{line: "GET /v1/nothing"}:                                                404,
		{line: "DELETE /v1/items"}:                                               405,
	} {
		t.Run("", func(t *testing.T) {
			t.Log(c)
			r.try(c).require(t, status, "")
		})
	}
	require.Equal(t, map[int64]int64{10: 5}, r.balances("ada", 0))
}

func TestEachCallerHasARateLimit(t *testing.T) {
	r := newRig(t, 1, fleettest.Settings{"GRANT_API_RATE": "2"})
	var last answer
	require.Eventually(t, func() bool { last = r.try(backpack("ada")); return last.status != http.StatusOK }, fleettest.Patience, time.Millisecond)
	last.require(t, 429, `{"code":"rate_limited"}`)
	require.Equal(t, "1", last.header.Get("Retry-After"))
	r.want(call{line: backpack("ada").line, token: "site-secret"}, 200, "")
}

func TestWithoutTokensThereIsNoAPIOrConsole(t *testing.T) {
	r := newRig(t, 1, fleettest.Settings{"GRANT_API_TOKENS": ""})
	for _, path := range []string{"/v1/items", "/v1/openapi.json", "/console"} {
		require.Equal(t, http.StatusNotFound, r.try(call{line: "GET " + path}).status)
	}
}

var update = flag.Bool("update", false, "rewrite docs/openapi.json")

func TestTheOpenAPIDocumentIsCurrent(t *testing.T) {
	const path = "../../../docs/openapi.json"
	served := httptest.NewRecorder()
	api.New(api.Options{}).ServeHTTP(served, httptest.NewRequest(http.MethodGet, "/v1/openapi.json", nil))
	document := jsontext.Value(served.Body.Bytes())
	require.NoError(t, document.Indent(jsontext.WithIndent("  ")))
	document = append(document, '\n')
	if *update {
		require.NoError(t, os.WriteFile(path, document, 0o600))
	}
	saved, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, string(saved), string(document), "run: go test ./internal/web/api -run OpenAPI -update")
}
