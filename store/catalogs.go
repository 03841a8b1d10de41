package store

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"github.com/grantworker/grantworker/grants"
)

// StoredCatalog is one version of the catalog.
type StoredCatalog struct {
	Version   int32          `json:"version"`
	AppliedAt time.Time      `json:"applied_at,omitzero"`
	AppliedBy string         `json:"applied_by,omitempty"`
	Catalog   grants.Catalog `json:"catalog"`
}

// CatalogVersion returns a version of the catalog, or for 0 the current one.
func (s *Store) CatalogVersion(ctx context.Context, version int32) (c StoredCatalog, err error) {
	err = s.transact(ctx, txOptions{access: snapshot}, func(ctx context.Context, t *tx) error {
		if err := t.needCatalog(); err != nil {
			return err
		}
		var document []byte
		c.Version = cmp.Or(version, t.rules.CatalogVersion)
		err := t.QueryRow(ctx, `select applied_at, applied_by, document from grantworker.catalogs where version = $1`, c.Version).
			Scan(&c.AppliedAt, &c.AppliedBy, &document)
		if errors.Is(err, pgx.ErrNoRows) {
			return requestErrorf("the catalog has no version %d; they run from 1 to %d", version, t.rules.CatalogVersion)
		}
		if err != nil {
			return err
		}
		return json.Unmarshal(document, &c.Catalog)
	})
	return c, err
}
