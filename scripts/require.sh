#!/bin/sh
# Installs those of the named programs that are missing, from apt or Homebrew,
# and leaves no service running. Without the rights, it prints the one command.
#
#   scripts/require.sh postgres redis pgbouncer chromium node cc make curl
set -eu
PATH=$PATH:/usr/sbin:/sbin

any() {
	for program; do
		if command -v "$program" >/dev/null; then return 0; fi
	done
	return 1
}

# The places for Postgres and Redis are those that internal/rigs/servers looks in.
present() {
	case $1 in
	postgres)
		[ -n "${GRANT_TEST_POSTGRES_BIN:-}" ] || any initdb /usr/lib/postgresql/*/bin/initdb \
			/opt/homebrew/opt/postgresql*/bin/initdb /usr/local/opt/postgresql*/bin/initdb \
			/home/linuxbrew/.linuxbrew/opt/postgresql*/bin/initdb
		;;
	redis) [ -n "${GRANT_TEST_REDIS_BIN:-}" ] || any redis-server valkey-server ;;
	chromium)
		any chromium chromium-browser google-chrome /Applications/Chromium.app/Contents/MacOS/Chromium \
			'/Applications/Google Chrome.app/Contents/MacOS/Google Chrome'
		;;
	cc) [ "$(uname)" = Darwin ] || any gcc ;; # The race detector needs one on Linux.
	node) any node && any npm && [ "$(node -p 'parseInt(process.versions.node)')" -ge 26 ] ;;
	pgbouncer | make | curl) any "$1" ;;
	*) echo "$0: unknown program $1" >&2 && exit 2 ;;
	esac
}

with_apt() {
	packages='' services=''
	for name; do
		case $name in
		postgres) packages="$packages postgresql" services="$services postgresql" ;;
		redis) packages="$packages redis-server" services="$services redis-server" ;;
		pgbouncer) packages="$packages pgbouncer" services="$services pgbouncer" ;;
		cc) packages="$packages gcc libc6-dev" ;;
		*) packages="$packages $name" ;;
		esac
	done
	# Debian starts a service as it installs it, unless this file forbids that.
	policy=/usr/sbin/policy-rc.d
	if [ ! -e $policy ]; then
		trap 'rm -f $policy' EXIT
		trap 'exit 1' HUP INT TERM
		printf '#!/bin/sh\nexit 101\n' >$policy
		chmod 755 $policy
	fi
	# One unreachable source fails the update, yet may not matter to the install.
	apt-get update -qq || true
	# shellcheck disable=SC2086 # The list is meant to be split.
	DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $packages
	for service in $services; do
		service "$service" stop >/dev/null 2>&1 || true
		# Or it would start at the next boot, under systemd or without.
		systemctl disable "$service" >/dev/null 2>&1 || update-rc.d "$service" disable || true
	done
}

with_brew() {
	for name; do
		case $name in
		postgres) brew install postgresql@17 ;;
		chromium) brew install --cask google-chrome ;;
		*) brew install "$name" ;;
		esac
	done
}

give_up() {
	printf '%s\n' "$@" >&2
	exit 1
}

missing=''
for name; do
	present "$name" || missing="$missing $name"
done
[ -n "$missing" ] || exit 0
# shellcheck disable=SC2086 # The list is meant to be split.
set -- $missing

if [ "$(uname)" = Darwin ]; then
	any brew || give_up "Not installed: $*. Install Homebrew (https://brew.sh), then try again."
	[ "$(id -u)" != 0 ] || give_up "Not installed: $*. Homebrew refuses root; as an ordinary user, run:" "  $0 $*"
	echo "Not installed: $*. Installing with Homebrew; no service is started."
	with_brew "$@"
elif echo "$*" | grep -qw node; then
	give_up "Node.js 26 or later is needed, which apt does not have. Install it from https://nodejs.org, then try again."
elif ! any apt-get; then
	give_up "Not installed: $*. Install with this system's package manager, then try again."
elif [ "$(id -u)" = 0 ]; then
	echo "Not installed: $*. Installing with apt; no service is left running."
	with_apt "$@"
elif sudo -n true 2>/dev/null; then
	exec sudo -n "$0" "$@"
else
	give_up "Not installed: $*. Installing needs root; run this, then try again:" "  sudo $0 $*"
fi
