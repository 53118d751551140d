# The container images, built with a buildah store of the lab's own.

builder() {
  contained --mount-proc buildah --root "$CACHE/store" --runroot "$CACHE/store-run" \
    --storage-driver "${STORAGE_DRIVER:-overlay}" "$@"
}

# image_from DIRECTORY NAME [CONFIG OPTION...]
image_from() {
  local container
  container=$(builder from scratch)
  builder add --quiet "$container" "$1" /
  builder config "${@:3}" "$container"
  builder commit --quiet --rm "$container" "$2" >/dev/null
}

make_store() {
  rm -rf "$CACHE/store-run"
  image_from "$CACHE/base" localhost/base:bookworm --env PATH=/usr/sbin:/usr/bin:/sbin:/bin
}

make_work() {
  mkdir "$1/root"
  gcc -O1 -static -s -o "$1/root/work" "$LAB/work.c"
  image_from "$1/root" localhost/work:1 --entrypoint '["/work"]'
  builder push --quiet localhost/work:1 "dir:$1/blobs"
}

make_jvm() {
  local container
  jlink --add-modules java.base --no-header-files --no-man-pages --output "$1/root/jre"
  javac -d "$1/root/classes" "$LAB/SlowStart.java"
  container=$(builder from --pull-never localhost/base:bookworm)
  builder add --quiet "$container" "$1/root" /
  builder config --entrypoint '["/jre/bin/java", "-cp", "/classes"]' "$container"
  builder commit --quiet --rm "$container" localhost/jvm:1 >/dev/null
  builder push --quiet localhost/jvm:1 "dir:$1/blobs"
}

# build_from SOURCE NAME DIRECTORY
build_from() {
  local name pip=()
  for name in PIP_INDEX_URL PIP_DEFAULT_TIMEOUT; do
    [[ -z ${!name-} ]] || pip+=(--build-arg "$name")
  done
  [[ -z ${PIP_CERT-} ]] || pip+=(--volume "$PIP_CERT:/run/pip.crt:ro" --build-arg PIP_CERT=/run/pip.crt)
  # A fixed time gives equal content an equal digest, which spares the guest from unpacking it.
  builder build --layers --isolation chroot --pull-never --timestamp 0 "${pip[@]}" \
    --build-arg BASE=localhost/base:bookworm --tag "$2" "$1" >"$3.log" 2>&1 ||
    die "the image did not build: see $3.log"
  builder push --quiet "$2" "dir:$3/blobs"
}

make_image() { build_from "$ROOT" localhost/throttlewatch:e2e "$1"; }

make_released() {
  mkdir "$1/source"
  git -C "$ROOT" archive "$(cat "$ROOT/tests/released/commit")" | tar -x -C "$1/source"
  build_from "$1/source" localhost/throttlewatch:released "$1"
}

# A shallow clone lacks it, and the test of the upgrade then skips.
has_release() { git -C "$ROOT" cat-file -e "$(cat "$ROOT/tests/released/commit")" 2>/dev/null; }

sources() {
  (cd "$ROOT" && find Dockerfile .dockerignore LICENSE README.md pyproject.toml requirements-dev.txt exporter \
    -name __pycache__ -prune -o -type f -print0 | sort -z | xargs -0 sha256sum)
}

# Every layer but the last, which holds the source.
lower_layers() {
  python3 -c 'import json, sys
for layer in json.load(sys.stdin)["layers"][:-1]: print(layer["digest"].removeprefix("sha256:"))' \
    <"$CACHE/image/blobs/manifest.json"
}

image_tag() { digest <"$CACHE/image/blobs/manifest.json"; }

build_images() {
  cached base
  cached store "$(key_of base)"
  cached work "$(cat "$LAB/work.c")"
  cached jvm "$(key_of store; cat "$LAB/SlowStart.java")"
  cached image "$(key_of store; declare -f build_from; sources)"
  ! has_release || cached released "$(key_of store; declare -f build_from; cat "$ROOT/tests/released/commit")"
}
