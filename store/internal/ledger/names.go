package ledger

import (
	"maps"
	"slices"
	"strings"

	"github.com/grantworker/grantworker/grants/decide"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// queueNamesRead reads who has the wanted names, and locks and reads the names that they would
// replace. It waits for no lock, so one busy user holds up no other.
func queueNamesRead(t *pg.Tx, wanted []decide.UserName, facts *decide.Facts) {
	if len(wanted) == 0 {
		return
	}
	var name decide.UserName
	uids := pg.Column(wanted, func(n decide.UserName) string { return n.UID })
	t.QueueRows(`
		select id from unnest($1::text[]) id where exists (select from grantworker.users where uid = id offset 0)
			and not exists (select from grantworker.users where uid = id for update skip locked)`,
		[]any{uids}, []any{&name.UID},
		func() error { facts.BusyNames[name.UID] = true; return nil })
	t.QueueRows(`select id, name from unnest($1::text[]) id, lateral (select name from grantworker.users where uid = id offset 0) u`,
		[]any{uids}, []any{&name.UID, &name.Name}, func() error { facts.NameOf[name.UID] = name.Name; return nil })
	keys := pg.Column(wanted, func(n decide.UserName) string { return n.Key })
	t.QueueRows(`select u.* from unnest($1::text[]) key, lateral (select uid, name, name_key from grantworker.users where name_key = key offset 0) u`,
		[]any{keys}, []any{&name.UID, &name.Name, &name.Key}, func() error { facts.Names[name.Key] = name; return nil })
}

// queueNames writes renames and wishes. If someone has taken a name since it was
// read, its unique index fails a rename, while a wish is passed over.
func queueNames(t *pg.Tx, plan *decide.Plan) {
	insert := func(names []decide.UserName, onConflict string) {
		if len(names) == 0 {
			return
		}
		slices.SortStableFunc(names, func(a, b decide.UserName) int { return strings.Compare(a.Key, b.Key) })
		uids := pg.Column(names, func(n decide.UserName) string { return n.UID })
		t.ChangedUsers = append(t.ChangedUsers, uids...)
		t.Queue(`insert into grantworker.users (uid, name, name_key) select unnest($1::text[]), unnest($2::text[]), unnest($3::text[]) `+onConflict,
			uids, pg.Column(names, func(n decide.UserName) string { return n.Name }), pg.Column(names, func(n decide.UserName) string { return n.Key }))
	}
	insert(slices.Collect(maps.Values(plan.Renames)), `on conflict (uid) do update set name = excluded.name, name_key = excluded.name_key`)
	insert(plan.WantedNames, `on conflict do nothing`)
}
