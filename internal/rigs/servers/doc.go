// Package servers starts real Postgres, Redis and NATS servers on loopback, for
// `grantworker dev`, the tests and the benchmarks. NATS is embedded; the other
// two are child processes, which end when this process does, however it ends.
//
// Each server keeps its files under its own name in the folder it is given, so
// the three can share one. A stopped server can be started again, on the same
// port and data.
//
// GRANT_TEST_POSTGRES_BIN (the folder that holds initdb and postgres) and
// GRANT_TEST_REDIS_BIN (a program, such as valkey-server) choose other builds
// than the installed ones.
package servers
