package grantworker_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/internal/rigs/pagetest"
)

// programs returns the directory in which testscript has put both programs.
func programs(t *testing.T) string {
	worker, err := exec.LookPath("grantworker")
	require.NoError(t, err)
	return filepath.Dir(worker)
}

func readPage(t *testing.T, path string) string {
	page, err := os.ReadFile(filepath.Join("../../..", path))
	require.NoError(t, err)
	return string(page)
}

// The reader comes from the README, with its order in the database.
func TestTheReadmeAndTheTutorialRunAsWritten(t *testing.T) {
	t.Parallel()
	dev := pagetest.Start(t, programs(t))
	dev.Follow(t, readPage(t, "README.md"))
	dev.Follow(t, readPage(t, "docs/tutorial.md"))
}
