package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/jackc/pgx/v5"
)

// A database is what one side of the comparison holds, apart from the whale and the viral message.
type database struct {
	grants int
	// crowd is the size of one granted campaign, and of one that is scheduled.
	crowd int
}

// The whale has 100,000 rows, and the viral message a million likers.
var outliers = []string{
	`insert into grantworker.ledger ` + fmt.Sprintf(ledgerLines, `(
		select md5('w' || i)::uuid::text as order_id, 'whale' as uid, timestamptz '2019-06-01' + i * interval '1 minute' as at
		from generate_series(1, 100000) i) grants`),
	`insert into grantworker.messages (message_id, author_uid, likers, like_count) values ('viral', 'whale', 1000000, 0)`,
	`insert into grantworker.likes (message_id, liker_uid) select 'viral', i from generate_series(1000001, 2000000) i`,
	`select grantworker.recount_figures()`,
}

// A cost is what one operation takes.
type cost struct {
	took time.Duration
	// rows counts the rows and index entries that Postgres read for each call.
	rows int64
	// scanned are the large tables of which a call read half or more.
	scanned []string
}

// breadth prints what each operation costs on a small and on a large database.
// It fails if one scans a table without needing to. Its figure is the worst
// ratio among those whose work should not grow with the database.
func breadth(ctx context.Context, r *rig) (sample, error) {
	small, err := r.survey(ctx, database{smallTable, 100})
	if err != nil {
		return sample{}, fmt.Errorf("small database: %w", err)
	}
	large, err := r.survey(ctx, database{r.large, min(r.large/5, 200_000)})
	if err != nil {
		return sample{}, fmt.Errorf("large database: %w", err)
	}
	worst := sample{unit: "× at worst", count: len(operations)}
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "\nOperation\tSmall, ms\tLarge, ms\tRatio\tRows read: small\tlarge\tScanned")
	for i, op := range operations {
		s, l, name := small[i], large[i], op.name
		ratio := float64(l.took) / float64(s.took)
		if op.grows {
			name += "*"
		} else if worst.value = max(worst.value, ratio); len(l.scanned) > 0 {
			err = errors.Join(err, fmt.Errorf("%s scans %s", name, l.scanned))
		}
		fmt.Fprintf(w, "%s\t%.1f\t%.1f\t%.1f\t%d\t%d\t%s\n",
			name, s.took.Seconds()*1e3, l.took.Seconds()*1e3, ratio, s.rows, l.rows, strings.Join(l.scanned, ", "))
	}
	fmt.Fprintln(w, "* Its job is larger on the large database.")
	return worst, errors.Join(err, w.Flush())
}

// A surveyor runs the operations on one database.
type surveyor struct {
	*rig
	database
	browser *http.Client
	// call is the number of the call under way, which gives it ids of its own.
	call int
}

func (r *rig) survey(ctx context.Context, d database) (costs []cost, err error) {
	own := *r.bench
	jar, _ := cookiejar.New(nil) // which cannot fail
	s := &surveyor{rig: &rig{bench: &own, trial: r.trial, abort: r.abort}, database: d, browser: &http.Client{Jar: jar}}
	defer s.close()
	if err := s.open(ctx); err != nil {
		return nil, err
	}
	own.env = append(slices.Clone(own.env),
		fmt.Sprintf(`GRANT_API_TOKENS=[{"name":"bench","token":%q,"scopes":["read","spend","buy","operate","privacy","send:purchase"]}]`, s.token))
	if err := s.populate(ctx); err != nil {
		return nil, err
	}
	for _, op := range operations {
		c, err := s.measure(ctx, op)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", op.name, err)
		}
		costs = append(costs, c)
	}
	return costs, nil
}

func (s *surveyor) populate(ctx context.Context) error {
	if err := s.createDatabase(ctx, s.grants, 1000); err != nil {
		return err
	}
	if err := s.execute(ctx, runDatabase, outliers...); err != nil {
		return err
	}
	if err := s.startReadyWorker(ctx); err != nil {
		return err
	}
	var uids strings.Builder
	for i := range s.crowd {
		fmt.Fprintln(&uids, firstUID+i)
	}
	_, err := after(usualCatalog,
		file(uids.String(), shell("publisher campaign big {file} --item 10 --wait", "granted")),
		file(uids.String(), shell("publisher campaign later {file} --item 10 --at 2099-01-01T00:00:00Z --wait", "scheduled")),
	)(ctx, s)
	if err == nil {
		err = s.awaitDrained(ctx, "bulk")
	}
	if s.stopWorkers(); err != nil {
		return err
	}
	return s.execute(ctx, runDatabase, "vacuum analyze", "checkpoint")
}

// measure gives each operation a worker of its own, because a connection is
// sure to have reported its counts only once it has closed.
func (s *surveyor) measure(ctx context.Context, op operation) (c cost, err error) {
	before, err := s.tableCounts(ctx)
	if err != nil {
		return c, err
	}
	if err := s.startReadyWorker(ctx); err != nil {
		return c, err
	}
	times := make([]time.Duration, op.calls)
	for i := range times {
		s.call++
		if times[i], err = op.run(ctx, s); err != nil {
			return c, err
		}
	}
	s.stopWorkers()
	c.took = medianTime(times)

	counts, err := s.tableCounts(ctx)
	for _, table := range slices.Sorted(maps.Keys(counts)) {
		read := (counts[table].read - before[table].read) / int64(op.calls)
		if c.rows += read; counts[table].size >= 10_000 && read >= counts[table].size/2 {
			c.scanned = append(c.scanned, table)
		}
	}
	return c, err
}

type tableCount struct{ size, read int64 }

// tableCounts reads Postgres's own counters, once every other client has gone.
func (s *surveyor) tableCounts(ctx context.Context) (map[string]tableCount, error) {
	err := poll(ctx, time.Millisecond, func() (alone bool, err error) {
		err = s.db.QueryRow(ctx, `select count(*) = 1 from pg_stat_activity
			where datname = current_database() and backend_type = 'client backend'`).Scan(&alone)
		return alone, err
	})
	if err != nil {
		return nil, err
	}
	var (
		table string
		count tableCount
	)
	counts := map[string]tableCount{}
	rows, _ := s.db.Query(ctx, `
		select t.relname, reltuples::bigint,
			seq_tup_read + (select coalesce(sum(idx_tup_read), 0) from pg_stat_user_indexes where relid = t.relid)::bigint
		from pg_stat_user_tables t join pg_class c on c.oid = t.relid`)
	_, err = pgx.ForEachRow(rows, []any{&table, &count.size, &count.read}, func() error { counts[table] = count; return nil })
	return counts, err
}
