package schema

import (
	"context"
	"database/sql"
)

// NameKey derives what must be unique of a user's name. It reports false for a name that is refused.
type NameKey func(name string) (key string, ok bool)

// rekeyNames gives stored names the keys that they would get today, so that no
// newcomer can take the same name. No name changes: one whose new key is taken,
// or that would now be refused, keeps its old key.
func (nameKey NameKey) rekeyNames(ctx context.Context, tx *sql.Tx) error {
	rows, err := tx.QueryContext(ctx, `select uid, name, name_key from grantworker.users where name ~ '[^ -~]'`)
	if err != nil {
		return err
	}
	defer rows.Close()
	var uids, keys []string
	for rows.Next() {
		var uid, name, oldKey string
		if err := rows.Scan(&uid, &name, &oldKey); err != nil {
			return err
		}
		if key, ok := nameKey(name); ok && key != oldKey {
			uids, keys = append(uids, uid), append(keys, key)
		}
	}
	if err := rows.Err(); err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, `
		update grantworker.users u set name_key = wanted.key
		from (select min(uid collate "C") as uid, key from unnest($1::text[], $2::text[]) n (uid, key) group by key) wanted
		where u.uid = wanted.uid and not exists (select from grantworker.users where name_key = wanted.key)`, uids, keys)
	return err
}
