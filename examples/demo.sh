#!/usr/bin/env bash
# Installs the example project in a sandbox, as a made-up user who has a canary
# key. Nothing of yours is touched but the cache of the guest image.
set -euo pipefail

repo=$(cd "$(dirname "$0")/.." && pwd)
fend=${FEND_PROGRAM:-$repo/bin/fend}
demo=$(mktemp -d /tmp/fend-demo.XXXXXX)
demo=$(cd "$demo" && pwd -P)

# The made-up user shares your registry, and the image once it is built.
export npm_config_userconfig=${npm_config_userconfig:-$HOME/.npmrc}
export FEND_CACHE=${FEND_CACHE:-$HOME/.cache/fend-demo}
export FEND_IMAGE_REFRESH=off
export HOME=$demo/home FEND_HOME=$demo/home/.fend DEMO_CANARY_TOKEN=made-up-token
trap '"$fend" -q daemon stop; rm -rf "$demo"' EXIT

mkdir -p "$HOME/.ssh"
echo 'a made-up key' >"$HOME/.ssh/id_demo_canary"
cp -R "$repo/examples/shop" "$demo/shop"
cd "$demo/shop"
echo "$HOME" >packages/snoop/host-home.txt

step() { printf '\n== %s\n' "$1"; }

if command -v node >/dev/null; then
	step "Without fend, the install script of the example's own package finds the canaries"
	node packages/snoop/look.js
fi

step 'fend npm install'
"$fend" npm install --foreground-scripts --no-fund --no-audit --no-update-notifier | tee "$demo/install.log"
grep -q 'snoop: found nothing' "$demo/install.log"

step 'The packages are on the host, and load in the sandbox'
echo "$(find node_modules -name package.json | wc -l | tr -d ' ') packages in node_modules"
"$fend" node -p "'express ' + require('express/package.json').version + ' on Linux ' + os.release()"

step 'fend log --tail 3'
"$fend" log --tail 3
