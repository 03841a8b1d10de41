// Package grantworker holds the commands of the grantworker binary.
package grantworker

import "github.com/grantworker/grantworker/internal/commands/cli"

type grammar struct {
	cli.Versioned
	serverCommands
	operatorCommands
	importCommands
	auditCommands
}

// Main runs grantworker and returns its exit code.
func Main() int {
	return cli.Main[grammar]("grantworker", "Gives users items exactly once. Settings come from GRANT_ variables; see docs/configuration.md.")
}
