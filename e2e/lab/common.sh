# Paths and helpers for the other scripts.

ROOT=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
LAB=$ROOT/e2e/lab
CACHE=${LAB_DIR:-$HOME/.cache/throttlewatch/lab}
RUN=$CACHE/run
TOOLS=${TOOLS_DIR:-$HOME/.cache/throttlewatch/tools}
export PATH=$TOOLS/bin:$PATH:/usr/sbin:/sbin
export KUBECONFIG=$RUN/admin.conf KUBECACHEDIR=$RUN/cache

say() { printf '[%3d s] %s\n' "$SECONDS" "$*" >&2; }
die() { echo "e2e: $*" >&2; exit 1; }
digest() { sha256sum | cut -c1-16; }

# retry SECONDS COMMAND...
retry() {
  local end=$((SECONDS + $1))
  shift
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < end)) || die "timed out: $* (logs: $RUN)"
    sleep 0.5
  done
}

# cached NAME INPUTS: runs `make_NAME DIRECTORY` unless $CACHE/NAME was made by the same function
# from the same inputs. The key is written last, so an interrupted step starts over.
cached() {
  local directory=$CACHE/$1 key
  key=$({ declare -f "make_$1"; echo "${2-}"; } | digest)
  [[ $(cat "$directory.key" 2>/dev/null) != "$key" ]] || return 0
  say "making $1"
  rm -rf --one-file-system "$directory" "$directory.key"
  mkdir -p "$directory"
  "make_$1" "$directory"
  echo "$key" >"$directory.key"
}

key_of() { (cd "$CACHE" && cat "${@/%/.key}"); }

# Mounts and daemons that a command starts end with these namespaces.
contained() { unshare --mount --pid --fork --kill-child "$@"; }
