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

// consoleVisit makes the tutorial's last step with curl in place of a browser.
const consoleVisit = "```console\n" + `$ curl -c jar -d token=$TOKEN $API/console/sign-in
$ curl -L -b jar "$API/console/search?q=T1" | sed 's/<[^>]*>//g' | grep -Eo '[0-9]+ (spent|taken back)$'
300 spent
200 taken back
$ curl -L -b jar "$API/console/search?q=7" | grep -o 'Take…'
Take…
` + "```"

// The pages share one set of servers, which take seconds to start, and each has users of its
// own. Those before the tutorial have the example catalog.
func TestTheManualRunsAsWritten(t *testing.T) {
	t.Parallel()
	dev := pagetest.Start(t, programs(t))
	dev.Follow(t, readPage(t, "README.md"))
	const settings = "```console\n$ . .grantworker/env; PATH=$PWD/bin:$PATH\n```"
	for _, name := range []string{"reports", "events", "refunds", "catalog", "commands", "publisher", "import", "privacy", "binding", "drill"} {
		t.Run(name, func(t *testing.T) { dev.Follow(t, settings, readPage(t, "docs/"+name+".md")) })
	}
	t.Run("tutorial", func(t *testing.T) { dev.Follow(t, readPage(t, "docs/tutorial.md"), consoleVisit) })
	t.Run("api", func(t *testing.T) { dev.Follow(t, settings, readPage(t, "docs/api.md")) })
}
