package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/sync/errgroup"
)

const statementTimes = `copy (
	select round(total_exec_time) as ms, calls, rows, wal_bytes, wal_fpi, left(regexp_replace(query, '\s+', ' ', 'g'), 500) as query
	from pg_stat_statements order by total_exec_time desc limit 30
) to stdout (format csv, header)`

var notInFileNames = regexp.MustCompile(`[^a-z0-9]+`)

// startProfile begins to profile the run, if -profile asks for it. A later
// round replaces an earlier one's files.
func (r *rig) startProfile(ctx context.Context) (finish func() error) {
	if r.profile == "" {
		return func() error { return nil }
	}
	name := strings.Trim(notInFileNames.ReplaceAllString(strings.ToLower(r.trial.String()), "-"), "-")
	base := filepath.Join(r.profile, name)
	var downloads errgroup.Group
	download := func(path, suffix string) {
		if r.isPeer() || len(r.workers) == 0 {
			return
		}
		downloads.Go(func() error {
			profile, err := r.get(ctx, "/debug/pprof/"+path)
			if err != nil {
				return fmt.Errorf("profile: %w", err)
			}
			return os.WriteFile(base+suffix, profile, 0o644)
		})
	}
	download(fmt.Sprintf("profile?seconds=%.0f", r.duration.Seconds()), ".cpu.prof")

	return func() error {
		download("allocs", ".allocs.prof")
		downloads.Go(func() error {
			var table bytes.Buffer
			if _, err := r.admin.PgConn().CopyTo(ctx, &table, statementTimes); err != nil {
				return err
			}
			return os.WriteFile(base+".statements.csv", table.Bytes(), 0o644)
		})
		return downloads.Wait()
	}
}
