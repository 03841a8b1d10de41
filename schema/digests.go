package schema

import (
	"bytes"
	"context"
	"database/sql"

	"github.com/grantworker/grantworker/grants"
)

// redigest gives the parked or dismissed events of a table the digests that their copies get
// today, or else a replay would settle what a person has discarded. The first release read no
// refund_id, valid_until or SKU, and took a reversal for an event of an undeclared source.
// Of events that now share a digest, one takes it and stands for the others.
func redigest(ctx context.Context, tx *sql.Tx, table string) error {
	rows, err := tx.QueryContext(ctx, `select digest, type, payload from `+table)
	if err != nil {
		return err
	}
	defer rows.Close()
	var (
		olds, news   [][]byte
		sources, ids []string
	)
	for rows.Next() {
		var (
			old, payload []byte
			typ          string
		)
		if err := rows.Scan(&old, &typ, &payload); err != nil {
			return err
		}
		e := grants.Decode(typ, payload)
		// A type that is no name was stored in quotes, so decoding it again gives another.
		if e.Type != typ || typ != grants.TypeReversal && bytes.Equal(old, new(e.PayloadDigest())[:]) {
			continue
		}
		if digest := e.Digest(); !bytes.Equal(old, digest[:]) {
			olds, news = append(olds, old), append(news, digest[:])
			sources, ids = append(sources, e.SourceName()), append(ids, e.BusinessID())
		}
	}
	if err := rows.Err(); err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, `
		update `+table+` e set digest = wanted.new, source = wanted.source, business_id = nullif(wanted.id, '')
		from (select distinct on (new) * from unnest($1::bytea[], $2::bytea[], $3::text[], $4::text[]) w (old, new, source, id) order by new, old) wanted
		where e.digest = wanted.old and not exists (select from `+table+` where digest = wanted.new)`, olds, news, sources, ids)
	return err
}
