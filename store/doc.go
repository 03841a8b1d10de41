// Package store opens the database, and settles.
//
// Events, released events, corrections, refunds, spends and renames all change
// backpacks through one function, in settle.go. It locks a batch's keys, reads what
// the decisions depend on, has package decide make them, and writes the plan, in one
// transaction of two round trips. A batch that another transaction overtook is
// decided again.
//
// The packages under this one take a [Store]: catalog applies catalogs, admin does
// what operators ask for, and report only reads.
package store
