package schema_test

import (
	"archive/zip"
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"flag"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/rigs/servers/servertest"
)

// fixture is what the release of schema version 7 left after playing the story:
// database.sql, the store of its NATS server in nats/, and answers.json.
const fixture = "testdata/version7.zip"

var record = flag.String("record", "", "write the fixture anew, with the release's programs in this `folder`")

// answers is what the release said of the fixture.
type answers struct {
	// Rows are the results of keptQueries.
	Rows map[string][]string
	// Keyed are the first answers of the Idempotency-Keys.
	Keyed, Reads, Histories []call
	// Cursor leads to the second page of user 1's history.
	Cursor string
}

// keptQueries must give the same rows after an upgrade as before it.
var keptQueries = []string{
	`idempotent, uid, item_id, quantity, remaining, revoked_quantity, created_at from grantworker.user_backpack`,
	`source, business_id, uid, outcome, reason, settled_at, refunded_at, asked, given, catalog_version, received_at, imported from grantworker.receipts`,
	`type, uid, reason, detail, payload, id, due_at from grantworker.parked_events`,
	`reason, payload from grantworker.dismissed_events`,
	`version, document, applied_at, applied_by from grantworker.catalogs`,
	`acted_at, acted_by, action, summary, note from grantworker.actions`,
	`source, item_id from grantworker.pauses`,
}

func (s *site) keptRows() map[string][]string {
	rows := map[string][]string{}
	for _, query := range keptQueries {
		rows[query] = s.Rows(`select row::text collate "C" from (select ` + query + `) row order by 1`)
	}
	return rows
}

// inUTC makes times print alike on every server.
func inUTC(databaseURL string) string { return databaseURL + "&timezone=UTC" }

// restore returns a site that is as the release left it.
func restore(t *testing.T, databaseURL string) (*site, answers) {
	archive, err := zip.OpenReader(fixture)
	require.NoError(t, err)
	defer archive.Close()
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, archive))
	read := func(name string) []byte {
		data, err := fs.ReadFile(archive, name)
		require.NoError(t, err)
		return data
	}
	s := newSite(t, inUTC(databaseURL), dir)
	s.exec(string(read("database.sql")))
	var released answers
	require.NoError(t, json.Unmarshal(read("answers.json"), &released))
	return s, released
}

// sessionSetup matches the lines of a dump that only psql, or only some versions of Postgres, would take.
var sessionSetup = regexp.MustCompile(`(?m)^(\\(un)?restrict|SET|SELECT pg_catalog.set_config)\b.*\n`)

func writeFixture(t *testing.T, bin string) {
	dir, databaseURL := t.TempDir(), durableDatabase(t)
	s := newSite(t, inUTC(databaseURL), dir)
	s.bin = bin
	story := &story{site: s}
	story.play()
	released := answers{Keyed: story.keyed, Rows: s.keptRows()}
	s.withIdleWorker(func() { s.readEverything(&released) })
	require.Equal(t, released.Rows, s.keptRows())
	s.nats.Stop()

	dump, err := exec.Command("pg_dump", "--no-owner", "--no-privileges", "--rows-per-insert=1000", databaseURL).Output()
	require.NoError(t, err)
	said, err := json.Marshal(released, json.Deterministic(true), jsontext.Multiline(true))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "database.sql"), sessionSetup.ReplaceAll(dump, nil), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "answers.json"), said, 0o600))
	require.NoError(t, os.Remove(filepath.Join(dir, "nats.lock")))
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	require.NoError(t, archive.AddFS(os.DirFS(dir)))
	require.NoError(t, archive.Close())
	require.NoError(t, os.WriteFile(fixture, packed.Bytes(), 0o644))
}

// readEverything asks the API about every user and every boundary in the database.
func (s *site) readEverything(into *answers) {
	into.Reads = []call{s.get("items")}
	for _, uid := range s.Rows(`select uid from grantworker.receipts where uid <> '' group by 1 order by 1`) {
		into.Reads = append(into.Reads, s.get("users/"+url.PathEscape(uid)+"/backpack"))
		into.Histories = append(into.Histories, s.get("users/"+url.PathEscape(uid)+"/history?limit=500"))
	}
	for _, boundary := range s.Rows(`
		select coalesce(('{registration,like,purchase,campaign}'::text[])[source], 'checkin') || '/' || business_id from grantworker.receipts
		union select source || '/' || business_id from grantworker.parked_events where business_id is not null
		union select source || '/' || business_id from grantworker.dismissed_events where business_id is not null
		union select 'like/' || message_id from grantworker.messages order by 1`) {
		source, id, _ := strings.Cut(boundary, "/")
		into.Reads = append(into.Reads, s.get("receipts/"+source+"/"+url.PathEscape(id)))
	}
	into.Cursor = parseHistory(s.t, s.get("users/1/history?limit=1")).Next
}

func TestFixtureHoldsEveryKind(t *testing.T) {
	if *record != "" {
		writeFixture(t, *record)
	}
	t.Parallel()
	s, _ := restore(t, servertest.Database(t))
	for query, kinds := range map[string]string{
		`max(version_id) from grantworker.schema_versions`:              "7",
		`source from grantworker.receipts`:                              "1 2 3 4 100",
		`coalesce(reason, outcome) from grantworker.receipts`:           "granted revoked sold_out limit_reached retired refunded cancelled",
		`catalog_version from grantworker.receipts`:                     "1 2 3",
		`purpose from grantworker.spends`:                               "use rename import",
		`reason from grantworker.parked_events`:                         "malformed conflict unknown_type unknown_item paused scheduled",
		`reason from grantworker.dismissed_events`:                      "malformed conflict unknown_type unknown_item",
		`outcome from grantworker.outbox`:                               "granted revoked",
		`action from grantworker.actions`:                               "apply pause resume import revoke discard correct accept",
		`item_id from grantworker.worn_badges`:                          "2 3",
		`lane from grantworker.stream_trims`:                            "live bulk",
		`coalesce(answer ->> 'denial', 'ok') from grantworker.requests`: "ok unknown_item not_spendable not_enough no_rename_card renames_off name_taken same_name",
	} {
		assert.ElementsMatch(t, strings.Fields(kinds), s.Rows("select distinct "+query), query)
	}
	assert.Equal(t, []int{4, 1}, []int{s.Unacked("live"), s.Unacked("bulk")})
}
