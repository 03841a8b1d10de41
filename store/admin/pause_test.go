package admin_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/rigs/storetest"
	"github.com/grantworker/grantworker/store/action"
	"github.com/grantworker/grantworker/store/admin"
)

// The added column shows what the server would do if the command froze at that point.
func TestAnOperatorsLockDoesNotOutliveItsClient(t *testing.T) {
	t.Parallel()
	r := storetest.New(t, "")
	r.Exec(`alter table grantworker.pauses add column was text
		default current_setting('idle_in_transaction_session_timeout') || ' ' || current_setting('application_name')`)
	_, err := admin.Pause(t.Context(), r.Store, ada, action.PauseTarget{ItemID: 1})
	require.NoError(t, err)
	require.Equal(t, []string{"1min grantworker batch"}, r.Rows(`select was from grantworker.pauses`))
}
