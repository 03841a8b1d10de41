package console

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/grants"
)

func TestProseShowsQuotedIDsAsTheyAre(t *testing.T) {
	for _, id := range []string{`q"uote`, `back\slash`, "a\u3000b", "👩\u200d🚀", "שלום", "<b>`x`</b>"} {
		require.Equal(t, "user &#34;"+exact(id)+"&#34;, <code>a &lt;b&gt;</code> &#34;&lt;", prose("user "+grants.Quote(id)+", `a <b>` \"<"))
	}
	require.EqualValues(t, `<bdi class="exact unseen" title="&lt;\x00\xff&#34;">&lt;\x00\xff&#34;</bdi>`, exact("<\x00\xff\""))
}
