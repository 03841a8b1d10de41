// Package storetest gives tests a store on a fresh database. The test binary's
// TestMain must call [servertest.Main].
package storetest

import (
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/files/catalogfile"
	"github.com/grantworker/grantworker/store"
	catalogs "github.com/grantworker/grantworker/store/catalog"
)

// Open returns a store on a new, migrated database, and the database's URL. The
// catalog is applied; "" stands for the example catalog.
func Open(t testing.TB, catalogYAML string) (*store.Store, string) {
	t.Helper()
	r := New(t, catalogYAML)
	return r.Store, r.URL
}

// Connect opens another store on a database, as a replica would.
func Connect(t testing.TB, url string, opts store.Options) *store.Store {
	t.Helper()
	config, err := pgxpool.ParseConfig(url)
	require.NoError(t, err)
	s, err := store.Open(config, opts)
	require.NoError(t, err)
	t.Cleanup(s.Close)
	return s
}

// Apply applies a catalog; "" stands for the example catalog.
func Apply(t testing.TB, s *store.Store, catalogYAML string) {
	t.Helper()
	data := []byte(catalogYAML)
	if catalogYAML == "" {
		data = catalogfile.Example()
	}
	catalog, err := catalogfile.Parse(data)
	require.NoError(t, err)
	_, err = catalogs.Apply(t.Context(), s, catalog, "test")
	require.NoError(t, err)
}
