package publisher

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/grantworker/grantworker/internal/commands/cli"
	"github.com/grantworker/grantworker/internal/files/eventfile"
)

// checkOutput refuses to write over the input, by whatever name.
func (in *input) checkOutput(env *cli.Env, flag, path string) error {
	source, _ := os.Stat(in.File)
	if stdin, ok := env.Stdin.(*os.File); ok && in.File == "-" {
		source, _ = stdin.Stat()
	}
	if target, _ := os.Stat(path); source != nil && target != nil && os.SameFile(source, target) {
		return cli.Usagef("%s %s is the file being read; name another", flag, path)
	}
	return nil
}

// withhold writes the withheld rows, if there are any, and returns the file's name.
func (in *input) withhold(set *eventfile.Set) (string, error) {
	if len(set.Withheld) == 0 {
		return "", nil
	}
	if in.Withheld != "" {
		return in.Withheld, writeFile(in.Withheld, os.O_TRUNC, set.WriteWithheld)
	}
	stem := "withheld"
	if info, err := os.Stat(in.File); err == nil && info.Mode().IsRegular() && !strings.HasPrefix(in.File, "/dev/") {
		stem = strings.TrimSuffix(in.File, ".gz")
		stem = strings.TrimSuffix(stem, filepath.Ext(stem)) + ".withheld"
	}
	// An earlier run's file may hold someone's corrections by now.
	for n, path := 2, stem+set.WithheldExtension(); ; n++ {
		if err := writeFile(path, os.O_EXCL, set.WriteWithheld); err == nil {
			return path, nil
		} else if !errors.Is(err, fs.ErrExist) {
			return "", fmt.Errorf("write the withheld rows: %w; name another place with --withheld", err)
		}
		path = fmt.Sprintf("%s-%d%s", stem, n, set.WithheldExtension())
	}
}

func writeFile(path string, mode int, write func(io.Writer) error) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|mode, 0o600)
	if err != nil {
		return err
	}
	return cmp.Or(write(f), f.Close())
}
