package ledger

import (
	"maps"
	"slices"

	"github.com/grantworker/grantworker/grants"
	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store/internal/pg"
)

func likeColumns(likes []decide.Like) []any {
	return []any{
		pg.Column(likes, func(l decide.Like) string { return l.MessageID }),
		pg.Column(likes, func(l decide.Like) string { return l.LikerUID }),
	}
}

func queueLikesRead(t *pg.Tx, needs decide.Needs, facts *decide.Facts) {
	if len(needs.Messages) == 0 {
		return
	}
	var (
		n int
		m decide.Message
	)
	t.QueueRows(`
		select w.n, m.* from unnest($1::text[]) with ordinality w (id, n), lateral (
			select author_uid, likers, like_count from grantworker.messages where message_id = w.id offset 0) m`,
		[]any{needs.Messages}, []any{&n, &m.AuthorUID, &m.Likers, &m.LikeCount},
		func() error { facts.Messages[needs.Messages[n-1]] = m; return nil })
	t.QueueRows(`
		select w.n from unnest($1::text[], $2::text[]) with ordinality w (id, liker, n), lateral (
			select from grantworker.likes where message_id = w.id and liker_uid = w.liker offset 0) l`,
		likeColumns(needs.Likes), []any{&n},
		func() error { facts.Liked[needs.Likes[n-1]] = true; return nil })
}

// queueLikes adds to each message's counts. It fails the transaction if the sum
// crosses the threshold unrewarded, as when two replicas count the tenth and
// the eleventh like at once, or if the message has another author by now.
func queueLikes(t *pg.Tx, plan *decide.Plan) {
	if len(plan.Messages) == 0 {
		return
	}
	ids := slices.Sorted(maps.Keys(plan.Messages))
	rewarded := slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
		return !plan.Settles(grants.Boundary{Source: grants.SourceLike, BusinessID: id})
	})
	t.Queue(`
		with counted as (
			insert into grantworker.messages as m (message_id, author_uid, likers, like_count)
			select unnest($1::text[]), unnest($2::text[]), unnest($3::bigint[]), unnest($4::bigint[])
			on conflict (message_id) do update
			set likers = m.likers + excluded.likers, like_count = greatest(m.like_count, excluded.like_count)
			where m.author_uid = excluded.author_uid
			returning message_id, likers)
		select grantworker.expect_rows(count(*), cardinality($1)) from counted where likers <= $5 or message_id = any ($6)`,
		ids,
		pg.Column(ids, func(id string) string { return plan.Messages[id].AuthorUID }),
		pg.Column(ids, func(id string) int64 { return plan.Messages[id].Likers }),
		pg.Column(ids, func(id string) int64 { return plan.Messages[id].LikeCount }),
		t.Rules.Catalog.Rewards.Like.MoreThan, rewarded)
	t.Queue(`insert into grantworker.likes (message_id, liker_uid) select unnest($1::text[]), unnest($2::text[])`,
		likeColumns(slices.SortedFunc(maps.Keys(plan.Likes), decide.Like.Compare))...)
}
