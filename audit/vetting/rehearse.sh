# Resolves an install in a throw-away copy of the project, and prints the name and
# the text of each lockfile that results, every one followed by a NUL.
# Arguments: the copy's path, "global" or "project", the install's folder, the
# lockfiles' names, the command.
set -e
shopt -s dotglob nullglob
copy=$1 scope=$2 dir=$3 lockfiles=$4
shift 4
here=$copy${PWD#/workspace}

# Only folders on the way to a manifest are real, and only what a package manager
# rewrites is copied. The rest is linked.
declare -A mirrored
mirror() {
	[ -z "${mirrored[x$1]}" ] || return 0
	mirrored[x$1]=1
	[ -z "$1" ] || mirror "${1%/*}"
	[ ! -L "$copy$1" ] || rm "$copy$1"
	mkdir "$copy$1"
	local entry copies=() links=()
	for entry in "/workspace$1"/*; do
		case ${entry##*/} in
		node_modules | .pnp.*) ;;
		package.json | *-lock.json | npm-shrinkwrap.json | pnpm-*.yaml | yarn.lock | bun.lock*) copies+=("$entry") ;;
		*) links+=("$entry") ;;
		esac
	done
	[ ${#copies[@]} = 0 ] || cp --no-preserve=mode -t "$copy$1" -- "${copies[@]}"
	[ ${#links[@]} = 0 ] || ln -s -t "$copy$1" -- "${links[@]}"
}

if [ "$scope" = global ]; then
	mkdir -p "$here"
	echo '{"private": true}' >"$here/package.json"
else
	mirror "${PWD#/workspace}"
	while IFS= read -r -d '' folder; do
		mirror "${folder#/workspace}"
	done < <(find /workspace \( -name node_modules -o -name '.?*' \) -prune -o -name package.json -printf '%h\0')
fi

cd "$here"
YARN_INSTALL_STATE_PATH=$copy.state YARN_ENABLE_GLOBAL_CACHE=true YARN_ENABLE_IMMUTABLE_INSTALLS=false "$@" >&2

cd -- "$dir"
until [ -n "$found" ]; do
	for name in $lockfiles; do
		[ ! -f "$name" ] || { found=1 && printf '%s\0' "$name" && cat "$name" && printf '\0'; }
	done
	[ "${PWD#"$copy"/}" != "$PWD" ] || break
	cd ..
done
