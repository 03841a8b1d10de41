// Package operate turns what the servers know into what an operator reads. The
// commands and the console share it. Operators' actions are methods of the store.
package operate
