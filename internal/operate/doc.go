// Package operate turns what the servers know into what an operator reads. The
// commands and the console share it. What operators do is in store/admin.
package operate
