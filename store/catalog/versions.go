package catalog

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"time"

	"github.com/grantworker/grantworker/grants/catalog"
	"github.com/grantworker/grantworker/store"
	"github.com/grantworker/grantworker/store/internal/pg"
)

// Stored is one version of the catalog.
type Stored struct {
	Version   int32           `json:"version"`
	AppliedAt time.Time       `json:"applied_at,omitzero"`
	AppliedBy string          `json:"applied_by,omitempty"`
	Catalog   catalog.Catalog `json:"catalog"`
}

// Version returns a version of the catalog, or for 0 the current one.
func Version(ctx context.Context, s *store.Store, version int32) (c Stored, err error) {
	err = s.DB.RunWithRules(ctx, pg.Options{Access: pg.Snapshot}, func(t *pg.Tx) error {
		if c.Version = cmp.Or(version, t.Rules.CatalogVersion); c.Version < 1 || c.Version > t.Rules.CatalogVersion {
			return store.RequestErrorf("the catalog has no version %d; they run from 1 to %d", version, t.Rules.CatalogVersion)
		}
		var document []byte
		t.QueueRows(`select applied_at, applied_by, document from grantworker.catalogs where version = $1`,
			[]any{c.Version}, []any{&c.AppliedAt, &c.AppliedBy, &document}, func() error { return json.Unmarshal(document, &c.Catalog) })
		return nil
	})
	return c, err
}
