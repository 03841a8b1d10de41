#!/bin/sh
# Writes version7.zip anew. It builds the last release of schema version 7, and has
# those programs play the story in ../story_test.go. It needs git and pg_dump.
set -eu
cd "$(dirname "$0")/../.."

release=$(mktemp -d)
trap 'rm -rf "$release"' EXIT
git archive 9be5b73 | tar -x -C "$release"
go build -C "$release" -o bin/ ./cmd/...
go test ./schema -count 1 -run TestFixtureHoldsEveryKind -record "$release/bin"
