package grantworker_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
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

func TestTheGlossaryHasEveryOutcomeReasonAndDenial(t *testing.T) {
	glossary := readPage(t, "docs/glossary.md")
	declared := regexp.MustCompile(`(?m)^\t\w+ +(?:Outcome|Reason|Denial) = "(\w+)"`).
		FindAllStringSubmatch(readPage(t, "grants/outcome.go")+readPage(t, "grants/decide/request.go"), -1)
	require.Greater(t, len(declared), 40)
	for _, word := range declared {
		assert.True(t, strings.Contains(glossary, "`"+word[1]+"`"), "the glossary lacks %s", word[1])
	}
}

// The reader comes from the README, with its order in the database.
func TestTheReadmeAndTheTutorialRunAsWritten(t *testing.T) {
	t.Parallel()
	dev := pagetest.Start(t, programs(t))
	dev.Follow(t, readPage(t, "README.md"))
	dev.Follow(t, readPage(t, "docs/tutorial.md"))
}
