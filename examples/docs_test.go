package examples_test

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	codeBlock   = regexp.MustCompile("(?ms)^```(\\w+)\n(.*?)^```$")
	indentation = regexp.MustCompile(`(?m)^[ \t]+`)
)

func TestSnippetsAreTakenFromTheExamples(t *testing.T) {
	files, err := filepath.Glob("*/*.*")
	require.NoError(t, err)
	var code string
	for _, file := range files {
		code += indentation.ReplaceAllString(readFile(t, file), "")
	}
	for _, page := range []string{"events.md", "results.md", "recipes.md"} {
		checked := 0
		for _, block := range codeBlock.FindAllStringSubmatch(readFile(t, "../docs/"+page), -1) {
			language, snippet := block[1], block[2]
			if language == "go" || language == "js" || language == "java" || language == "yaml" || strings.HasPrefix(snippet, "nats --server") {
				checked++
				found := strings.Contains(code, indentation.ReplaceAllString(snippet, ""))
				assert.True(t, found, "no file under examples has this snippet of %s:\n%s", page, snippet)
			}
		}
		assert.NotZero(t, checked, page)
	}
}

// recipe returns the text under a heading of docs/recipes.md, on one line, and the commands that it gives.
func recipe(t *testing.T, heading string) (text, commands string) {
	t.Helper()
	_, section, _ := strings.Cut(readFile(t, "../docs/recipes.md"), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	block := codeBlock.FindStringSubmatch(section)
	require.NotNil(t, block, "no commands under %q", heading)
	return strings.ReplaceAll(section, "\n", " "), block[2]
}
