// Package admin does what operators ask for: pausing, retrying, correcting,
// discarding, revoking, reinstating, giving, taking and importing. Each action is
// recorded in the transaction that carries it out.
package admin
