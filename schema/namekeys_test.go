package schema_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/rigs/servers/servertest"
)

func TestStoredNamesStayTheirOwners(t *testing.T) {
	t.Parallel()
	s, _ := restore(t, servertest.Database(t))
	// These are the keys that the release derives.
	s.exec(`insert into grantworker.users select uid, name, lower(name) from (values
		('alone', U&'Ivy\2800'), ('blank', U&'\2800'), ('copy', U&'Max\2800'), ('original', 'Max'),
		('twin1', U&'Kim\2800'), ('twin2', U&'\2800Kim'), ('unicode16', U&'\+01CCD6da')) u (uid, name)`)
	const names = `select uid || ' ' || name from grantworker.users order by uid`
	before := s.Rows(names)
	s.run("grantworker migrate")
	require.Equal(t, before, s.Rows(names))
	require.Equal(t, []string{"alone ivy", "blank \u2800", "copy max\u2800", "original max", "twin1 kim", "twin2 \u2800kim", "unicode16 ada"},
		s.Rows(`select uid || ' ' || name_key from grantworker.users where uid >= 'a' order by uid`))
}
