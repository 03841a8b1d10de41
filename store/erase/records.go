package erase

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/grants/erasure"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// Records counts what is stored under users' ids.
type Records struct {
	Lines     int64 `json:"ledger_lines"`
	Names     int64 `json:"names"`
	Messages  int64 `json:"messages"`
	Likes     int64 `json:"likes"`
	Parked    int64 `json:"parked_events"`
	Dismissed int64 `json:"dismissed_events"`
	Actions   int64 `json:"actions"`
}

// quotedName finds the old and the new name on the line of a rename.
var quotedName = regexp.MustCompile(`"(?:\\.|[^"\\])+"`)

// survey counts the users' records, and reads their names and who is erased so far.
func (j *job) survey(ctx context.Context) error {
	var names []string
	err := j.run(ctx, pg.Snapshot, func(t *pg.Tx) (err error) {
		if j.set, err = t.Erased(); err != nil {
			return err
		}
		var (
			uid, name string
			renames   []string
			r         Records
		)
		for uids := range slices.Chunk(j.UIDs, chunkUsers) {
			t.QueueRows(`
				select w.id, coalesce((select name from grantworker.users where uid = w.id), ''),
					array(select detail from grantworker.ledger where uid in (w.id, w.pseudonym) and purpose = 'rename' and detail is not null),
					(select count(*) from grantworker.ledger where uid = w.id),
					(select count(*) from grantworker.messages where author_uid = w.id), (select count(*) from grantworker.likes where liker_uid = w.id),
					(select count(*) from grantworker.parked_events where uid = w.id), (select count(*) from grantworker.dismissed_events where uid = w.id),
					(select count(*) from grantworker.actions where uid = w.id)
				from unnest($1::text[], $2::text[]) w (id, pseudonym)`,
				[]any{uids, j.pseudonyms(uids)}, []any{&uid, &name, &renames, &r.Lines, &r.Messages, &r.Likes, &r.Parked, &r.Dismissed, &r.Actions},
				func() error {
					if r.Names = 0; name != "" {
						r.Names, names = 1, append(names, name)
					}
					for _, quoted := range quotedName.FindAllString(strings.Join(renames, " "), -1) {
						if former, err := strconv.Unquote(quoted); err == nil {
							names = append(names, former)
						}
					}
					j.report.add(r, j.set.Has(uid))
					return nil
				})
			if err := t.Flush(); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		j.mentions = j.set.Mentions(j.UIDs, names)
	}
	return err
}

func (r *Report) add(one Records, marked bool) {
	if marked {
		r.Earlier++
	} else if one == (Records{}) {
		r.Unknown++
	}
	r.Records = Records{r.Lines + one.Lines, r.Names + one.Names, r.Messages + one.Messages, r.Likes + one.Likes,
		r.Parked + one.Parked, r.Dismissed + one.Dismissed, r.Actions + one.Actions}
}

// markHashed remembers the upstreams' ids that are about to be hashed. Or else another user's event with
// one of them would find no entry and be granted, and a replay of the first user's refund would take it back.
func (j *job) markHashed(ctx context.Context, uids []string) error {
	var keys []string
	err := j.run(ctx, pg.Snapshot, func(t *pg.Tx) error {
		var (
			number  int32
			id, uid string
		)
		t.QueueRows(`
			select source, business_id, uid from grantworker.ledger
			where uid = any ($1) and line + 0 = 0 and source <> 7 and strpos(business_id, uid) > 0
			union all
			select 2, message_id, author_uid from grantworker.messages where author_uid = any ($1) and strpos(message_id, author_uid) > 0`,
			[]any{uids}, []any{&number, &id, &uid}, func() error {
				if source := t.Rules.SourceName(number); grants.UpstreamGivesIDs(source) && erasure.LeadingUID(source, id) != uid {
					keys = append(keys, erasure.ContestedKey(source, id))
				}
				return nil
			})
		return nil
	})
	if err != nil {
		return err
	}
	return j.contest(ctx, keys)
}

const key = `(select erasure_key from grantworker.rules where only_row)`

// rewrites each take the uids. Counts and amounts stay, under the pseudonym. A badge is
// taken off after its holding has moved, so that nobody can put it on again.
var rewrites = []string{
	`update grantworker.ledger set uid = grantworker.pseudonym(` + key + `, uid),
		business_id = grantworker.hidden_id(` + key + `, source, business_id, uid),
		drawn_id = grantworker.hidden_id(` + key + `, drawn_source, drawn_id, uid),
		refund_id = grantworker.pseudonym(` + key + `, refund_id), detail = case purpose when 'rename' then detail end, fingerprint = null
	where uid = any ($1)`,
	`update grantworker.likes l set message_id = grantworker.hidden_id(` + key + `, 0, m.message_id, author_uid)
	from grantworker.messages m where author_uid = any ($1) and strpos(m.message_id, author_uid) > 0 and l.message_id = m.message_id`,
	`update grantworker.messages set author_uid = grantworker.pseudonym(` + key + `, author_uid),
		message_id = grantworker.hidden_id(` + key + `, 0, message_id, author_uid)
	where author_uid = any ($1)`,
	`update grantworker.likes set liker_uid = grantworker.pseudonym(` + key + `, liker_uid) where liker_uid = any ($1)`,
	`update grantworker.passes set uid = grantworker.pseudonym(` + key + `, uid) where uid = any ($1)`,
	`update grantworker.holdings set uid = grantworker.pseudonym(` + key + `, uid) where uid = any ($1)`,
	`delete from grantworker.worn_badges where uid = any ($1)`,
	`update grantworker.recount_changes set uid = grantworker.pseudonym(` + key + `, uid) where uid = any ($1)`,
}

// rewriteActions wipes the words of what operators did to the users, and to their orders and messages.
// It takes the uids, their pseudonyms, and the sources' numbers by name.
const rewriteActions = `
	update grantworker.actions a set note = '', summary = 'used ' || action || ' (the rest of this record was erased)',
		uid = case when a.uid = u.uid then u.pseudonym else a.uid end,
		business_id = grantworker.hidden_id(` + key + `, ($3::jsonb ->> source)::integer, business_id, u.uid)
	from unnest($1::text[], $2::text[]) u (uid, pseudonym), lateral (
		select ctid from grantworker.actions where uid in (u.uid, u.pseudonym)
		union all
		select acted.ctid from (
			select business_id, source from grantworker.ledger where uid = u.uid and line = 0
			union all
			select message_id, 2 from grantworker.messages where author_uid = u.uid) own,
			lateral (select ctid, source from grantworker.actions where business_id = own.business_id offset 0) acted
		where ($3::jsonb ->> acted.source)::integer = own.source offset 0) linked
	where a.ctid = linked.ctid and action <> 'erase' and (a.uid = u.uid or summary not like 'used % was erased)')`

// rewriteRecords rewrites all that is stored under the uids, apart from events and names, at
// once. No batch waits for these rows, since none writes to what is under an erased user's plain id.
func (j *job) rewriteRecords(ctx context.Context, uids []string) error {
	sources := map[string]int32{}
	for _, source := range append(catalog.BuiltInSources(), j.store.KnownRules().Catalog.Sources...) {
		sources[source.Name] = source.Number
	}
	err := j.run(ctx, pg.Unlocked, func(t *pg.Tx) error {
		t.ChangedUsers = uids
		t.QueueCatalogLock()
		var changed int64
		queue := func(sql string, args ...any) {
			t.QueueRows(`with changed as (`+sql+` returning 1) select count(*) from changed`, args, []any{&changed},
				func() error { j.found += changed; return nil })
		}
		queue(rewriteActions, uids, j.pseudonyms(uids), sources)
		for _, sql := range rewrites {
			queue(sql, uids)
		}
		return nil
	})
	if err == nil && j.Progress != nil {
		j.Progress(slices.Index(j.UIDs, uids[0]) + len(uids))
	}
	return err
}
