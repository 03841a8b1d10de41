package servers

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
)

// Debian, Ubuntu and Homebrew keep Postgres's server programs off the PATH.
var postgresFolders = []string{
	"/usr/lib/postgresql/*/bin",
	"/opt/homebrew/opt/postgresql*/bin",
	"/usr/local/opt/postgresql*/bin",
	"/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
}

var majorVersion = regexp.MustCompile(`postgresql[/@](\d+)/`)

// findPostgres returns the folder of Postgres's programs. It prefers the major
// version that wrote the data (0 for none), since no other can read it.
func findPostgres(dataMajor int) (string, error) {
	if dir := os.Getenv("GRANT_TEST_POSTGRES_BIN"); dir != "" {
		if !holdsPostgres(dir) {
			return "", fmt.Errorf("GRANT_TEST_POSTGRES_BIN: %s does not hold the programs initdb and postgres", dir)
		}
		return filepath.Abs(dir)
	}
	var installed []string
	for _, pattern := range postgresFolders {
		found, _ := filepath.Glob(pattern)
		installed = append(installed, found...)
	}
	slices.SortStableFunc(installed, func(a, b string) int { return cmp.Compare(major(b), major(a)) })
	matching := slices.DeleteFunc(slices.Clone(installed), func(dir string) bool { return dataMajor == 0 || major(dir) != dataMajor })

	for _, dir := range slices.Concat(matching, filepath.SplitList(os.Getenv("PATH")), installed) {
		if filepath.IsAbs(dir) && holdsPostgres(dir) {
			return dir, nil
		}
	}
	return "", notInstalled("postgresql", "postgresql@17")
}

func major(dir string) (version int) {
	if match := majorVersion.FindStringSubmatch(dir); match != nil {
		version, _ = strconv.Atoi(match[1])
	}
	return version
}

func holdsPostgres(dir string) bool {
	return runnable(filepath.Join(dir, "initdb")) && runnable(filepath.Join(dir, "postgres"))
}

func runnable(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}

func findRedis() (string, error) {
	if program := os.Getenv("GRANT_TEST_REDIS_BIN"); program != "" {
		path, err := exec.LookPath(program)
		if err != nil {
			return "", fmt.Errorf("GRANT_TEST_REDIS_BIN: %w", err)
		}
		return filepath.Abs(path)
	}
	for _, program := range []string{"redis-server", "valkey-server", "/opt/homebrew/bin/redis-server", "/usr/local/bin/redis-server"} {
		if path, err := exec.LookPath(program); err == nil {
			return path, nil
		}
	}
	return "", notInstalled("redis-server", "redis")
}

func notInstalled(debianPackage, formula string) error {
	command := "sudo apt-get install " + debianPackage
	if runtime.GOOS == "darwin" {
		command = "brew install " + formula
	}
	return fmt.Errorf("it is not installed; run `%s`, or `make servers` in a checkout", command)
}
