// Package publisher holds the commands of the publisher binary.
package publisher

import "github.com/grantworker/grantworker/internal/commands/cli"

type grammar struct {
	cli.Versioned
	Send      sendCommand      `cmd:"" help:"Send a file of events: JSON Lines, a JSON array, CSV, TSV or xlsx."`
	Campaign  campaignCommand  `cmd:"" help:"Grant an item to a file of uids, once each."`
	Replay    replayCommand    `cmd:"" help:"Send again what the stream holds."`
	Reconcile reconcileCommand `cmd:"" help:"Compare an upstream's export with the receipts."`
}

// Main runs publisher and returns its exit code.
func Main() int {
	return cli.Main[grammar]("publisher", "Sends events to grantworker. Sending needs GRANT_NATS_URL; "+
		"--dry-run, --wait and reconcile need GRANT_DATABASE_URL. See docs/publisher.md.")
}
