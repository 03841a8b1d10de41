package pagetest

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlySessionsAndNamedFilesAreSteps(t *testing.T) {
	page := "```sh\nmake dev\n```\n\n```yaml a.yaml\nitems: []\n```\n\n```console\n$ cd a\n$ echo 1 |\n  cat \\\n  -\n1\n\n2\n```\n"
	assert.Equal(t, []step{
		{command: "cat >a.yaml <<'END OF FILE'\nitems: []\nEND OF FILE\n"},
		{command: "cd a\n"},
		{command: "echo 1 |\n  cat \\\n  -\n", output: "1\n\n2\n"},
	}, parse(page))
}

func TestOutputMustBeWhatThePageShows(t *testing.T) {
	s := step{output: "2027-01-02 03:04:05 UTC  1 granted\n…\nby … at 127.0.0.1:8080.\n"}
	for printed, want := range map[string]bool{
		"2030-11-12 13:14:15 UTC  1 granted\nby ada at 127.0.0.1:1.":         true,
		"2030-11-12 13:14:15 UTC  1 granted\na\nb\nby ada at 127.0.0.1:1.\n": true,
		"2030-11-12 13:14:15 UTC  2 granted\nby ada at 127.0.0.1:1.\n":       false,
		"2030-11-12 13:14:15 UTC  1 granted\nby a\nb at 127.0.0.1:1.\n":      false,
		"2030-11-12 13:14:15 UTC  1 granted\nby ada at 127.0.0.1:1.\nmore\n": false,
	} {
		assert.Equal(t, want, s.shows(printed), printed)
	}
	assert.False(t, step{}.shows("a warning\n"))
}
