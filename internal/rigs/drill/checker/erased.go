package checker

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/grantworker/grantworker/internal/rigs/drill/workload"
)

// readErasure reads the key, and searches every table for the mark of those who were erased.
func (s *State) readErasure(ctx context.Context, db *pgx.Conn) error {
	var tables []string
	err := db.QueryRow(ctx, `select erasure_key, array(select tablename::text from pg_tables where schemaname = 'grantworker') from grantworker.rules`).Scan(&s.Key, &tables)
	for _, table := range tables {
		var found []string
		if err == nil { // Bytes are shown in hexadecimal.
			err = db.QueryRow(ctx, fmt.Sprintf(`select array(select '%s ' || t::text from grantworker.%[1]s t where t::text ~ '%s|%[2]x')`, table, workload.LeaverMark)).Scan(&found)
		}
		s.Remains = append(s.Remains, found...)
	}
	return err
}

func (s *State) pseudonym(id string) string {
	sum := sha256.Sum256(slices.Concat(s.Key, []byte(id)))
	return fmt.Sprintf("erased-%x", sum[:16])
}

// leavers checks the users who were erased, and takes their records out of the state, since
// the other checks know them by ids that are gone.
func (c *check) leavers() {
	for _, row := range c.Remains {
		c.Wrong.add("an erased user has left a trace in %s", row)
	}
	theirs := map[string]bool{}
	for _, l := range c.script.Leavers {
		pseudonym, gems := c.pseudonym(l.UID), 0
		for id, outcomes := range l.Orders {
			theirs[id], theirs[c.pseudonym(id)] = true, true
			gems += c.leaverOrder(id, pseudonym, outcomes)
		}
		spends := len(c.Spends)
		maps.DeleteFunc(c.Spends, func(_ string, s Spend) bool { return s.UID == pseudonym })
		if spends -= len(c.Spends); gems != l.Gems || spends != len(l.Requests) {
			c.Wrong.add("the erased user %s has %d gems and %d spends, not %d and %d", l.UID, gems, spends, l.Gems, len(l.Requests))
		}
	}
	maps.DeleteFunc(c.ParkedResults, func(_ string, p Parking) bool { return theirs[p.BusinessID] })
	maps.DeleteFunc(c.Failed, func(_ string, f Failure) bool {
		return theirs[f.BusinessID] || strings.HasPrefix(f.BusinessID, "left-")
	})
}

// leaverOrder returns the gems that remain of the order. Its results may have either form of its id.
func (c *check) leaverOrder(id, pseudonym string, outcomes []string) (gems int) {
	var t Trace
	for _, form := range []string{id, c.pseudonym(id)} {
		key := workload.Key{Source: workload.SourceNumbers["purchase"], ID: form}
		one := c.trace(key)
		t = Trace{append(t.Receipts, one.Receipts...), append(t.Rows, one.Rows...), append(t.Results, one.Results...)}
		delete(c.Traces, key)
	}
	if len(t.Receipts) != 1 {
		c.Wrong.add("order %s of an erased user has %d receipts", id, len(t.Receipts))
		return 0
	}
	r, told := t.Receipts[0], map[int]string{}
	if r.UID != pseudonym || !slices.Contains(outcomes, strings.TrimSpace(r.Outcome+" "+r.Reason)) {
		c.Wrong.add("order %s of an erased user is %s (%s) for %s", id, r.Outcome, r.Reason, r.UID)
	}
	for _, result := range t.Results {
		if earlier := told[result.Revision]; earlier != "" && earlier != result.ID || result.Revision > r.Revision || result.Revision == r.Revision && result.Outcome != r.Outcome {
			c.ResultsUntrue.add("order %s of an erased user is told to be %s", id, result.Outcome)
		}
		told[result.Revision] = result.ID
	}
	if len(told) < r.Revision {
		c.ResultsMissing.add("order %s of an erased user has %d results of %d", id, len(told), r.Revision)
	}
	for _, row := range t.Rows {
		if row.ID == workload.Gem {
			gems += row.Remaining
		}
	}
	return gems
}
