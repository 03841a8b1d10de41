package deploy_test

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/grantworker/grantworker/client"
	"github.com/grantworker/grantworker/internal/config"
)

// matches returns the first group of each match, and requires that there is one.
func matches(t require.TestingT, pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	require.NotEmpty(t, found, pattern)
	return found
}

func manifests(t *testing.T) string {
	var all strings.Builder
	require.NoError(t, filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".yaml" {
			all.WriteString("\n" + readFile(t, path))
		}
		return err
	}))
	return all.String()
}

func TestEveryVariableIsASetting(t *testing.T) {
	t.Parallel()
	text := manifests(t) + readFile(t, "../docs/deployment.md") + readFile(t, monitoringDoc)
	known := append(config.Names(), client.Namespace("").ResultStream(),
		"GOMEMLIMIT", "PGDATA", "POSTGRES_USER", "POSTGRES_PASSWORD")
	assert.Subset(t, known, matches(t, `\b(GRANT_[A-Z_]+)`, text))
	// This also finds a name whose prefix is misspelt.
	assert.Subset(t, known, matches(t, `(?m)(?:name: |key: |^ +- |^ +)([A-Z][A-Z_]{3,})[,:=}\n]`, manifests(t)))
}

func TestEveryCommandLineParses(t *testing.T) {
	t.Parallel()
	for _, line := range matches(t, `(?:args|command): \[((?:run|audit|catalog|replay)\b.*)\]`, manifests(t)) {
		args := strings.Split(line, ", ")
		program := "grantworker"
		if args[0] == "replay" {
			program = "publisher"
		}
		if args[0] == "catalog" {
			args[2] = "kubernetes/overlays/local/catalog.yaml"
		}
		// The settings are looked at only once the arguments have been accepted.
		assert.Contains(t, runFailing(t, nil, append([]string{program}, args...)...), "not set, and this command needs it", line)
	}
}

// A file of events is spooled to disk for --skip-invalid, and any container may run that.
func TestEveryReadOnlyContainerHasATemporaryDirectory(t *testing.T) {
	for document := range strings.SplitSeq(manifests(t), "\napiVersion: ") {
		if strings.Contains(document, "image: grantworker") {
			assert.Contains(t, document, "mountPath: /tmp}")
		}
	}
	assert.Contains(t, readFile(t, "compose.yaml"), `tmpfs: ["/tmp`)
}

func TestTheContainerTestsUseTheImagesOfCompose(t *testing.T) {
	code := readFile(t, "../internal/rigs/servers/servertest/containers.go")
	for _, image := range matches(t, `image: (.+)`, readFile(t, "compose.yaml")) {
		variable, usual, _ := strings.Cut(strings.Trim(image, "${}"), ":-")
		assert.Contains(t, code, fmt.Sprintf("os.Getenv(%q), %q", variable, usual))
	}
}
