package grantworker_test

import (
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheDemoGrantsOnceAndCleansUp(t *testing.T) {
	t.Parallel()
	scratch := t.TempDir()
	demo := exec.CommandContext(t.Context(), "../../../scripts/demo.sh")
	demo.Env = append(os.Environ(), "BIN="+programs(t), "TMPDIR="+scratch, "GORACE=atexit_sleep_ms=0")
	out, err := demo.CombinedOutput()
	require.NoError(t, err, "%s", out)
	// The refund may overtake its order, which changes the tally but not the backpacks.
	require.Regexp(t, `(?s)(10 granted|9 granted.*1 refused \(refunded\)).*560 × Gem.*25 duplicate.*The second send granted nothing`, string(out))
	left, err := os.ReadDir(scratch)
	require.NoError(t, err)
	require.Empty(t, left)
}
