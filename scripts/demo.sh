#!/bin/sh
# Starts a worker on throwaway servers, sends the example file twice, and shows
# that the second time grants nothing. The binaries come from $BIN, or bin/.
set -eu
cd "$(dirname "$0")/.."
PATH=${BIN:-$PWD/bin}:$PATH
# The demo must not reach servers that this shell has settings for.
# shellcheck disable=SC2046 # The list is meant to be split.
unset GRANT_NAMESPACE $(env | sed -n '/^GRANT_TEST_/d; s/^\(GRANT_[A-Z_]*\)=.*/\1/p')

dir=$(mktemp -d)
grantworker dev --dir "$dir" --any-port >"$dir/log" 2>&1 &
dev=$!
trap 'kill $dev 2>/dev/null && wait $dev; rm -rf "$dir"' EXIT
trap 'exit 1' HUP INT TERM

echo 'Starting Postgres, NATS, Redis and a worker...'
until [ -s "$dir/env" ]; do
	kill -0 $dev 2>/dev/null || { cat "$dir/log" >&2 && exit 1; }
	sleep 0.1
done
# shellcheck disable=SC1091 # Written by grantworker dev.
. "$dir/env"

show() {
	printf '\n$ %s\n' "$*"
	"$@"
}

backpacks() {
	for uid in 20001 20002 20003; do
		grantworker explain --uid $uid | sed -n '/^Items in the backpack/,$p'
	done
}

show publisher send examples/events.jsonl --wait
before=$(backpacks)
printf '\n%s\n' "$before"
show publisher send examples/events.jsonl --wait
if [ -z "$before" ] || [ "$(backpacks)" != "$before" ]; then
	echo 'The backpacks changed.' >&2
	exit 1
fi
printf '\nThe second send granted nothing: the backpacks are the same.\n'
show grantworker explain --order A1004
