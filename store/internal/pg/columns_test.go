package pg_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/store/internal/pg"
)

func TestAColumnIsAnArrayUnlessAllOfManyRowsAgree(t *testing.T) {
	t.Parallel()
	selectOf := func(n int, sparse bool) (query string, names []string, args []any) {
		c := pg.Columns[int]{Sparse: sparse}
		for i := range n {
			c.Rows = append(c.Rows, n-1-i)
		}
		c.Fill("first", "bigint", func(int) int { return 1 })
		c.Fill("empty", "bigint", func(int) int { return 0 })
		c.Fill("same", "bigint", func(int) int { return 7 })
		c.Fill("but_last", "bigint", func(row int) int { return min(row, 1) * 9 })
		return c.Select()
	}

	query, names, args := selectOf(300, true)
	require.Equal(t, "select unnest($1::bigint[]) first, $2::bigint same, unnest($3::bigint[]) but_last", query)
	require.Equal(t, []string{"first", "same", "but_last"}, names)
	require.Equal(t, []any{slices.Repeat([]int{1}, 300), 7, append(slices.Repeat([]int{9}, 299), 0)}, args)

	query, _, args = selectOf(2, false)
	require.Equal(t, "select unnest($1::bigint[]) first, $2::bigint empty, unnest($3::bigint[]) same, unnest($4::bigint[]) but_last", query)
	require.Equal(t, []any{[]int{1, 1}, 0, []int{7, 7}, []int{9, 0}}, args)
}
