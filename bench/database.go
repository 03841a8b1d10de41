package main

import (
	"cmp"
	"context"
	"crypto/md5"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/jackc/pgx/v5"
)

const (
	runDatabase   = "run"
	grantsPerUser = 10
	// Preloaded rows are older than this, and a run's own rows newer.
	preloadedBefore = `'2020-01-01'`
)

// The peers that grant keep no receipts, results or balances. The last two tables
// are the wallet's, whose balances leave room for updates to stay on their page.
const peerSchema = `
create table backpack (
	item_id    bigint not null,
	quantity   bigint not null,
	created_at timestamptz not null default now(),
	idempotent text collate "C" primary key,
	uid        text collate "C" not null
);
create index on backpack (uid, item_id);
create table stock (units bigint not null);

create table balances (
	item_id   bigint not null,
	remaining bigint not null,
	uid       text collate "C" not null,
	primary key (uid, item_id)
) with (fillfactor = 80);
create table spends (
	spent_at    timestamptz not null default now(),
	item_id     bigint not null,
	quantity    bigint not null,
	remaining   bigint not null,
	request_key text collate "C" primary key,
	uid         text collate "C" not null
);
create index on spends (uid, spent_at)`

// The preloaded grants, as orderUUID and preloadedUID know them: 1,000 gems each.
const preloaded = `(
	select md5(i::text)::uuid::text as order_id, (%d + i %% %d)::text as uid,
		timestamptz '2019-01-01' + i * interval '1 millisecond' as at
	from (select generate_series(0, %d - 1) as i) numbers) grants`

// What fills each side's table from a list of grants such as that.
const (
	peerRows    = `(idempotent, uid, item_id, quantity, created_at) select '10_3_' || order_id, uid, 10, 1000, at from %s`
	ledgerLines = `(source, business_id, line, uid, item_id, quantity, remaining, catalog_version, settled_at)
		select 3, order_id, 0, uid, 10, 1000, 1000, 1, at from %s`
)

// Loading without indexes and building them afterwards is many times faster.
const loadTable = `do $load$
declare
	drops text; creates text;
begin
	select string_agg(coalesce('alter table ' || indrelid::regclass || ' drop constraint ' || conname, 'drop index ' || indexrelid::regclass), ';'),
		string_agg(coalesce('alter table ' || indrelid::regclass || ' add constraint ' || conname || ' ' || pg_get_constraintdef(c.oid), pg_get_indexdef(indexrelid)), ';')
	into drops, creates
	from pg_index left join pg_constraint c on conindid = indexrelid
	where indrelid = '%[1]s'::regclass;
	execute drops;
	insert into %[1]s %[2]s;
	execute creates;
end $load$`

func orderUUID(i int) string {
	sum := md5.Sum([]byte(strconv.Itoa(i)))
	return fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:])
}

func preloadedUID(i, grants int) int { return firstUID + i%(grants/grantsPerUser) }

// createDatabase gives the run a database that holds so many earlier grants,
// and a catalog with so many lanterns.
func (r *rig) createDatabase(ctx context.Context, grants, lanterns int) error {
	template, err := r.template(ctx, grants)
	if err != nil {
		return err
	}
	var canChoose bool
	if err := r.admin.QueryRow(ctx, `select current_setting('server_version_num')::int >= 150000`).Scan(&canChoose); err != nil {
		return err
	}
	create := "create database " + runDatabase + " template " + template
	if canChoose {
		create += " strategy file_copy" // The default writes it all to the log as well.
	}
	if _, err := r.admin.Exec(ctx, create); err != nil {
		return err
	}
	r.onClose(func() { _, _ = r.admin.Exec(context.Background(), "drop database "+runDatabase+" with (force)") })
	if r.db, err = pgx.Connect(ctx, r.postgres.DatabaseURL(runDatabase)); err != nil {
		return err
	}
	r.onClose(func() { _ = r.db.Close(context.Background()) })

	if grants > 0 { // A server that has been running has its indexes in memory.
		if _, err := r.db.Exec(ctx, `create extension pg_prewarm; select pg_prewarm(indexrelid) from pg_stat_user_indexes`); err != nil {
			return err
		}
	}
	if r.isPeer() {
		_, err = r.db.Exec(ctx, `insert into stock values ($1)`, lanterns)
		return err
	}
	file := filepath.Join(r.scratch, "catalog.yaml")
	if err := os.WriteFile(file, fmt.Appendf(nil, cmp.Or(r.catalog, catalog), max(1, lanterns)), 0o600); err != nil {
		return err
	}
	_, err = r.command(ctx, runDatabase, "grantworker", "catalog", "apply", file)
	return err
}

// serveDatabase starts the contender on a database of so many earlier grants.
func (r *rig) serveDatabase(ctx context.Context, grants int) error {
	if err := r.createDatabase(ctx, grants, 0); err != nil {
		return err
	}
	return r.startReadyWorker(ctx)
}

// template returns the database to copy, and builds it on first use.
func (r *rig) template(ctx context.Context, grants int) (string, error) {
	name, table, fill := fmt.Sprint(r.trial.who.name, "_", grants), "grantworker.ledger", ledgerLines
	if r.isPeer() {
		name, table, fill = fmt.Sprint("peer_", grants), "backpack", peerRows
	}
	if r.templates[name] {
		return name, nil
	}
	err := r.execute(ctx, "postgres", "drop database if exists "+name+" with (force)", "create database "+name)
	if err != nil {
		return "", err
	}
	if r.isPeer() {
		err = r.execute(ctx, name, peerSchema)
	} else {
		_, err = r.command(ctx, name, "grantworker", "migrate")
	}
	if err == nil && grants > 0 {
		fmt.Fprintf(os.Stderr, "loading %s grants for %s\n", figure(float64(grants)), r.trial.who.name)
		rows := fmt.Sprintf(preloaded, firstUID, grants/grantsPerUser, grants)
		err = r.execute(ctx, name, fmt.Sprintf(loadTable, table, fmt.Sprintf(fill, rows)), "vacuum analyze "+table)
	}
	r.templates[name] = err == nil
	return name, err
}

// execute runs statements, one by one, on a connection of their own.
func (b *bench) execute(ctx context.Context, database string, statements ...string) error {
	conn, err := pgx.Connect(ctx, b.postgres.DatabaseURL(database))
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	for _, sql := range statements {
		if _, err := conn.Exec(ctx, sql); err != nil {
			return err
		}
	}
	return nil
}

// checkRows fails unless the run wrote exactly the rows that w calls for.
func (r *rig) checkRows(ctx context.Context, w *workload) error {
	table := "backpack"
	if !r.isPeer() {
		table = "grantworker.user_backpack"
		var parked string
		err := r.db.QueryRow(ctx, `select coalesce(min(detail), '') from grantworker.parked_events`).Scan(&parked)
		if err != nil {
			return err
		}
		if parked != "" {
			return fmt.Errorf("an event was parked: %s", parked)
		}
	}
	var (
		key string
		got row
	)
	found := map[int]int{}
	rows, _ := r.db.Query(ctx, "select idempotent, uid, item_id, quantity from "+table+" where created_at > "+preloadedBefore)
	_, err := pgx.ForEachRow(rows, []any{&key, &got.uid, &got.item, &got.quantity}, func() error {
		if want, ok := w.rows[key]; !ok || got != want {
			return fmt.Errorf("row %s is %+v, and should be %+v", key, got, want)
		}
		found[got.item]++ // The key is unique, so equal counts mean equal rows.
		return nil
	})
	if err != nil {
		return err
	}
	for item, want := range w.rowsByItem() {
		if found[item] != want {
			return fmt.Errorf("item %d has %d rows, and should have %d", item, found[item], want)
		}
	}
	if w.holds == "" {
		return nil
	}
	return r.checkAll(ctx, table, w.holds)
}

// checkAll fails unless a condition is true of all the rows.
func (r *rig) checkAll(ctx context.Context, rows, condition string) error {
	var wrong int
	err := r.db.QueryRow(ctx, `select count(*) filter (where (`+condition+`) is not true) from `+rows).Scan(&wrong)
	if err == nil && wrong > 0 {
		err = fmt.Errorf("%d rows of %s do not have %s", wrong, rows, condition)
	}
	return err
}
