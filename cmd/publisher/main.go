// Command publisher sends files of events, campaigns and replays to grantworker,
// and compares an upstream's records with what was granted.
package main

import (
	"os"

	"github.com/grantworker/grantworker/internal/commands/publisher"
)

func main() { os.Exit(publisher.Main()) }
