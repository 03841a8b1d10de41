package deploy_test

import (
	"archive/zip"
	"io/fs"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/internal/rigs/fleettest"
	"github.com/grantworker/grantworker/internal/rigs/servers/servertest"
)

// newReleasedSite has the database that the release of schema version 7 left, owned by the migrator.
func newReleasedSite(t *testing.T) *site {
	archive, err := zip.OpenReader("../schema/testdata/version7.zip")
	require.NoError(t, err)
	defer archive.Close()
	dump, err := fs.ReadFile(archive, "database.sql")
	require.NoError(t, err)
	s := newSite(t)
	s.exec(s.connect(s.databaseURL("grantworker_migrator")), strings.Replace(string(dump), "CREATE SCHEMA grantworker;", "", 1))
	return s
}

// refundAnOldOrder shows that a worker can read and change what the release stored.
func refundAnOldOrder(t *testing.T, databaseURL string, changes settings) {
	f := fleettest.On(t, databaseURL, servertest.NATS(t))
	f.Start(changes, settings{"GRANT_DATABASE_TIMEOUT": "30s"})
	f.Publish(client.Live, "refund", `{"order_id":"MANY"}`)
	f.AwaitRows(`select revoked_quantity from grantworker.user_backpack where idempotent = '10_3_MANY'`, "30")
}

func TestUpgradeThroughPgBouncerUnderAPublication(t *testing.T) {
	t.Parallel()
	s := newReleasedSite(t)
	s.exec(s.admin, "create publication everything for all tables")
	assert.Contains(t, runFailing(t, s.as("worker", ""), "grantworker", "migrate"),
		": only the owner of the tables may upgrade them; run `grantworker migrate` as grantworker_migrator\n")
	assert.Contains(t, runFailing(t, s.as("reader", ""), "grantworker", "migrate"), "permission denied")

	pooled := settings{"GRANT_DATABASE_URL": startPgBouncer(t, s.databaseURL("grantworker_migrator"))}
	var migrations sync.WaitGroup
	for range 3 {
		migrations.Go(func() {
			output, err := command(pooled, "grantworker", "migrate").CombinedOutput()
			assert.NoError(t, err, "%s", output)
		})
	}
	migrations.Wait()
	refundAnOldOrder(t, s.databaseURL("grantworker_reader"), s.as("worker", ""))
	run(t, s.as("reader", ""), "grantworker", "audit")
}

func TestUpgradeKeepsRights(t *testing.T) {
	t.Parallel()
	s := newReleasedSite(t)
	s.exec(s.admin, `
		create role "The Analyst"; create role mall; create role wallet;
		grant usage on schema grantworker to "The Analyst", mall, wallet;
		grant select on grantworker.receipts, grantworker.user_backpack to "The Analyst" with grant option;
		grant select (uid, remaining) on grantworker.user_backpack to mall;
		grant select (outcome) on grantworker.receipts to public;
		grant select on grantworker.spends to wallet`)
	const rights = `select distinct concat_ws(':', grantee, table_name, column_name, privilege_type, is_grantable) from information_schema.column_privileges
		where table_name in ('receipts', 'user_backpack') and column_name in ('uid', 'remaining', 'quantity', 'outcome') order by 1`
	before := s.column(t, rights)

	// A superuser has none of the migrator's default privileges.
	run(t, settings{"GRANT_DATABASE_URL": s.postgres.DatabaseURL("game")}, "grantworker", "migrate")
	assert.Equal(t, before, s.column(t, rights))
	assert.Equal(t, "grantworker_migrator", s.column(t, `select distinct relowner::regrole::text from pg_class where relnamespace = 'grantworker'::regnamespace`))
	assert.Equal(t, "grantworker_migrator grantworker_reader grantworker_worker",
		s.column(t, `select distinct grantee::text from information_schema.table_privileges where table_name = 'ledger' order by 1`))
	s.exec(s.admin, "set role mall", "select uid, remaining from grantworker.user_backpack", "reset role")
	refundAnOldOrder(t, s.databaseURL("grantworker_reader"), s.as("worker", ""))
}
