// Command grantworker gives users items exactly once. It is the worker, and the
// operator's tool.
package main

import (
	"os"

	"github.com/grantworker/grantworker/internal/commands/grantworker"
)

func main() { os.Exit(grantworker.Main()) }
