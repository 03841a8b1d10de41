// Package store keeps grants in Postgres.
//
// # Settling
//
// [Store.Settle] is the one path by which events become receipts and backpack
// rows. It locks the batch's keys, reads what the decisions depend on, has
// package grants decide, and writes the plan, in one transaction of two round
// trips.
//
// The reads take no row locks. Instead every write is guarded: by a unique
// index, by a check on a cap or a stock, or by a row count. If another
// transaction got in between, a guard fails and the batch is decided again. A
// batch that keeps losing runs alone, so every batch ends.
//
// # Lock order
//
// To avoid deadlocks, transactions take the rules lock first and then write in
// this order, each table in key order: new receipts, new parked events, changed
// receipts, backpack rows, messages, likes, users, holdings, worn badges, stock.
// A spend or a rename takes the rules lock, the user's advisory lock, backpack
// rows, users and requests. An apply takes the catalog lock before the rules lock.
package store
