package schema_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/backoff"
	"github.com/grantworker/grantworker/internal/rigs/fleettest"
	"github.com/grantworker/grantworker/internal/rigs/servers/servertest"
)

// releasedBegin is how the release begins each transaction that settles. Its workers
// run one every 200 ms, and fetch no message until its last statement has worked.
const releasedBegin = `select pg_advisory_xact_lock_shared(7454127460279872370);
	select version, now(), current_setting('synchronous_standby_names') <> '',
		exists (select from grantworker.dismissed_events where reason <> 'malformed'), case when recount_until > now() then recounted end
	from grantworker.rules where only_row`

const stopTheWorkers = "workers or commands of the earlier release are still running, and this upgrade needs them stopped; " +
	"stop them all, and then run `grantworker migrate` (events wait in the stream meanwhile)"

func (s *site) requireUnchanged(released answers) {
	s.t.Helper()
	require.Equal(s.t, []string{"7 "}, s.Rows(`select max(version_id) || concat(' ', to_regclass('grantworker.ledger')) from grantworker.schema_versions`))
	require.Equal(s.t, released.Rows, s.keptRows())
}

func (s *site) actAsReleasedWorker() (stop func()) {
	ctx, cancel := context.WithCancel(s.t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		for backoff.Sleep(ctx, 200*time.Millisecond) {
			_, err := s.DB.Exec(context.Background(), releasedBegin)
			assert.NoError(s.t, err)
		}
	})
	stop = func() { cancel(); running.Wait() }
	s.t.Cleanup(stop)
	return stop
}

func TestWaitsUntilReleasedWorkersAreStopped(t *testing.T) {
	t.Parallel()
	s, released := restore(t, servertest.Database(t))
	stop := s.actAsReleasedWorker()
	assert.Equal(t, stopTheWorkers, s.refusal("grantworker migrate"))
	// A busy worker always holds the lock, and queueing for it would hold that worker up.
	batch := s.begin(releasedBegin)
	assert.Equal(t, stopTheWorkers, s.refusal("grantworker catalog apply -", lastCatalog))
	require.NoError(t, batch.Rollback(t.Context()))

	s.exec(`create sequence tries;
		create function count_try() returns trigger language plpgsql as $$ begin perform nextval('tries'); return null; end $$;
		create trigger count_try after update on grantworker.schema_lock for each row when (new.locked and not old.locked) execute function count_try()`)
	started := time.Now()
	log, _ := s.startWorker()
	s.awaitText(log, stopTheWorkers)
	// The replica's tasks fail again and again, but share a try each 5 s and a line each 30 s.
	fleettest.Await(t, func(t *assert.CollectT) {
		require.Regexp(t, `grantworker_failures_total\{task="release"\} ([4-9]|\d\d)`, s.get("../metrics").Answer)
	})
	var tries int
	require.NoError(t, s.DB.QueryRow(t.Context(), `select last_value from tries`).Scan(&tries))
	assert.LessOrEqual(t, tries, 1+int(time.Since(started)/(5*time.Second)))
	assert.LessOrEqual(t, strings.Count(log(), "level=WARN"), 1+int(time.Since(started)/(30*time.Second)))
	s.requireUnchanged(released)

	stop()
	s.AwaitAcked()
	_, err := s.DB.Exec(t.Context(), releasedBegin)
	require.ErrorContains(t, err, `column "version" does not exist`)
}

func TestSurvivesBeingKilled(t *testing.T) {
	t.Parallel()
	s, released := restore(t, servertest.Database(t))
	// This lets the upgrade do everything but record its version, which comes last.
	gate := s.begin(`lock grantworker.schema_versions in share mode`)
	const atGate = `select count(*) from pg_stat_activity where datname = current_database() and wait_event = 'relation'`
	_, kill := s.background("grantworker migrate", syscall.SIGKILL)
	s.AwaitRows(atGate, "1")
	second, _ := s.background("grantworker migrate", syscall.SIGKILL)
	s.awaitText(second, "waiting for another process")
	kill()
	// Postgres must notice by itself, or the tables would stay locked.
	s.AwaitRows(atGate, "0")
	s.requireUnchanged(released)

	require.NoError(t, gate.Rollback(t.Context()))
	s.exec(`update grantworker.schema_lock set lease_expires_at = now()`) // This only saves ten seconds.
	s.awaitText(second, "The schema is at version")
	require.Equal(t, released.Rows, s.keptRows())
}

func TestKeepsWhatIsCommittedWhileItWaits(t *testing.T) {
	t.Parallel()
	s, _ := restore(t, servertest.Database(t))
	database := pgx.Identifier{s.DB.Config().ConnConfig.Database}.Sanitize()
	late := s.begin(`insert into grantworker.receipts (source, business_id, uid, outcome, reason, asked, given, catalog_version)
		values (3, 'LATE', '1', 'refused', 'sold_out', '11:1', '', 3)`)
	s.exec(fmt.Sprintf(`alter database %s set default_transaction_isolation = 'repeatable read';
		alter database %[1]s set statement_timeout = '1500ms'`, database))
	output, _ := s.background("grantworker migrate", syscall.SIGKILL)
	s.awaitText(output, fmt.Sprintf("waiting for the sessions that use the tables to end their transactions (pid %d)", late.Conn().PgConn().PID()))
	require.NoError(t, late.Commit(t.Context()))
	s.awaitText(output, "The schema is at version")
	assert.Equal(t, []string{"refused"}, s.Rows(`select outcome from grantworker.receipts where business_id = 'LATE'`))
}

func TestNamesWhatDependsOnTheOldTables(t *testing.T) {
	t.Parallel()
	s, released := restore(t, servertest.Database(t))
	s.exec(`
		create view wallets as select uid, sum(remaining) from grantworker.user_backpack group by 1;
		create table notes (key text collate "C" constraint about_a_row references grantworker.user_backpack);
		create function describe(grantworker.receipts) returns text return 'a receipt';
		create trigger same before update on grantworker.spends for each row execute function suppress_redundant_updates_trigger();
		create policy own on grantworker.user_backpack using (uid = current_user);
		create publication orders for table grantworker.receipts;
		create index harmless on grantworker.user_backpack (item_id)`)
	// The workers need not be stopped to learn of these.
	s.actAsReleasedWorker()
	assert.Equal(t, "this upgrade replaces tables that objects of your own depend on ("+
		"constraint about_a_row on table notes; function describe(grantworker.receipts); policy own on table grantworker.user_backpack; "+
		"publication of table grantworker.receipts in publication orders; trigger same on table grantworker.spends; view wallets"+
		"); drop those, upgrade, and then see docs/upgrading.md for what can be made again", s.refusal("grantworker migrate"))
	s.requireUnchanged(released)
}

func TestStopsRatherThanLoseARow(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ damage, finding string }{
		"no receipt":   {`delete from grantworker.receipts where business_id = 'MANY'`, "3 backpack rows are on no receipt of their user, and 0 spends"},
		"another user": {`update grantworker.user_backpack set uid = '2' where idempotent = '10_3_ONE'`, "1 backpack rows are on no receipt of their user"},
		"no request":   {`delete from grantworker.requests where caller = 'shop'`, "and 3 spends have no request or backpack row"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, _ := restore(t, servertest.Database(t))
			s.exec(c.damage)
			damaged := answers{Rows: s.keptRows()}
			assert.Regexp(t, "^nothing was upgraded, because .*"+c.finding, s.refusal("grantworker migrate"))
			s.requireUnchanged(damaged)
		})
	}
}

func TestCopiesTablesOfManyPages(t *testing.T) {
	t.Parallel()
	s, _ := restore(t, servertest.Database(t))
	// Long ids and nearly empty pages give each page one row, and the copy several steps.
	s.exec(`
		alter table grantworker.receipts set (fillfactor = 10);
		alter table grantworker.requests set (fillfactor = 10);
		create temporary table ids as select lpad(n::text, 400, 'x') id from generate_series(1, 4100) n;
		insert into grantworker.receipts (source, business_id, uid, outcome, asked, given, catalog_version) select 3, id, 'u', 'granted', '10:2', '10:2', 3 from ids;
		insert into grantworker.user_backpack (idempotent, uid, item_id, quantity, remaining) select '10_3_' || id, 'u', 10, 2, 1 from ids;
		insert into grantworker.requests (caller, request_key, fingerprint, answer) select 'game', id, sha256(id::bytea), '{"item_id":10,"remaining":1}' from ids;
		insert into grantworker.spends (idempotent, uid, item_id, quantity, purpose, caller, request_key) select '10_3_' || id, 'u', 10, 1, 'use', 'game', id from ids`)
	before := s.keptRows()
	assert.Regexp(t, `(?s)copying grants: 9\d%.*copying spends: 9\d%`, s.run("grantworker migrate"))
	assert.Equal(t, before, s.keptRows())
	assert.Equal(t, []string{"4100"}, s.Rows(`select count(distinct drawn_id) from grantworker.ledger where uid = 'u' and drawn_id = substr(business_id, 6)`))
}
