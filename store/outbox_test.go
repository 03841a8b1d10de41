package store_test

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/store"
)

// relayResults empties the outbox, and returns its results in the order of their revisions.
func relayResults(t require.TestingT, s *store.Store) (results []grants.Result) {
	for more := true; more; {
		var err error
		more, err = s.Relay(context.Background(), time.Minute, func(_ context.Context, messages []store.OutboxMessage) (int, error) {
			for _, message := range messages {
				var body struct {
					Results []grants.Result `json:"results"`
				}
				require.NoError(t, json.Unmarshal(message.Body, &body))
				results = append(results, body.Results...)
			}
			return len(messages), nil
		})
		require.NoError(t, err)
	}
	slices.SortFunc(results, func(a, b grants.Result) int {
		return cmp.Or(cmp.Compare(a.Revision, b.Revision), cmp.Compare(a.ID, b.ID))
	})
	return results
}

func settledResults(t require.TestingT, s *store.Store) []grants.Result {
	return slices.DeleteFunc(relayResults(t, s), func(r grants.Result) bool { return r.Outcome == grants.Parked })
}
