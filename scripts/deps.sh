#!/usr/bin/env bash
# Installs the programs that `make demo`, `test` or `package` needs and this
# machine lacks. Where it cannot, it prints the command that would.
set -euo pipefail

# needs GOAL prints a line for each program: its name, then its package
# for apt-get, dnf, pacman and brew.
needs() {
	local x86='qemu-system-x86_64 qemu-system-x86 qemu-system-x86-core qemu-system-x86 -'
	local arm='qemu-system-aarch64 qemu-system-arm qemu-system-aarch64-core qemu-system-aarch64 -'
	case "$1 $(uname -s) $(uname -m)" in
	'demo Linux x86_64') echo "$x86" ;;
	'demo Linux aarch64') echo "$arm" ;;
	'package Linux '*) echo 'dpkg-deb dpkg dpkg dpkg -' ;;
	'test Linux '*) printf '%s\n' "$x86" "$arm" 'ip iproute2 iproute iproute2 -' 'gcc gcc,libc6-dev gcc gcc -' \
		'dbus-daemon dbus-daemon dbus-daemon dbus -' 'gnome-keyring-daemon gnome-keyring gnome-keyring gnome-keyring -' \
		'chromium chromium chromium chromium -' 'zsh zsh zsh zsh -' 'fish fish fish fish -' 'tmux tmux tmux tmux -' 'dpkg dpkg dpkg dpkg -' ;;
	esac
	# Only `make test-all` uses Firefox, under either of its names.
	if [ "$1 $(uname -s)" = 'test Linux' ] && [ -n "${FEND_TEST_ALL-}" ] && ! has firefox; then
		echo 'firefox-esr firefox-esr firefox firefox -'
	fi
	if [ "$1" = test ]; then
		printf '%s\n' 'git git git git git' 'node nodejs nodejs nodejs node' 'npm npm npm npm node'
	fi
}

# An ordinary user's PATH may leave out the folders that hold ip.
has() { PATH=$PATH:/usr/sbin:/sbin command -v "$1" >/dev/null; }

# missing GOAL COLUMN prints that column of needs for each absent program.
missing() {
	needs "$1" | while read -r -a row; do
		has "${row[0]}" || echo "${row[$2]}"
	done | tr , '\n' | sort -u | paste -s -d ' ' -
}

fail() {
	printf 'deps: %s\nhint: %s\n' "$1" "$2" >&2
	exit 1
}

# apt_install PACKAGE... fails at once where sudo would wait for a password that
# nobody can type.
apt_install() {
	local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=120)
	if [ "$(id -u)" != 0 ]; then
		has sudo || return
		[ -t 0 ] || sudo -n true 2>/dev/null || return
		apt=(sudo "${apt[@]}")
	fi
	echo "deps: installing $*" >&2
	"${apt[@]}" update || echo "deps: some package lists could not be updated; going on with the rest" >&2
	"${apt[@]}" install -y --no-install-recommends "$@"
}

goal=${1-}
case $goal in
demo | test | package) ;;
*) fail "unknown goal \"$goal\"" "use demo, test or package" ;;
esac

has go || fail "Go is not installed" "install Go 1.26 or later from https://go.dev/dl/"
if [ "$(uname -s)" = Darwin ] && ! xcode-select -p >/dev/null 2>&1; then
	fail "Apple's command line tools are not installed" "run \`xcode-select --install\`"
fi

programs=$(missing "$goal" 0)
[ -n "$programs" ] || exit 0

if [ "$(uname -s)" = Darwin ]; then
	remedy="run \`brew install $(missing "$goal" 4)\`"
elif has apt-get; then
	packages=$(missing "$goal" 1)
	# shellcheck disable=SC2086 # one word a package
	if apt_install $packages && [ -z "$(missing "$goal" 0)" ]; then
		exit 0
	fi
	remedy="as root, run \`apt-get install --no-install-recommends $packages\`"
elif has dnf; then
	remedy="as root, run \`dnf install $(missing "$goal" 2)\`"
elif has pacman; then
	remedy="as root, run \`pacman -S $(missing "$goal" 3)\`"
else
	remedy="install them with your system's package manager"
fi
fail "\`make $goal\` needs $programs" "$remedy"
