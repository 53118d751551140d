# Publishes the image, the chart and the wheel to the repository that it runs in. See CONTRIBUTING.md.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions: {}

jobs:
  publish:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: write
      packages: write
    env:
      REGISTRY: ghcr.io
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: azure/setup-helm@v4

      - name: Name the release
        run: |
          echo "VERSION=${GITHUB_REF_NAME#v}" >>"$GITHUB_ENV"
          # Registries take lower case only.
          echo "REPOSITORY=${GITHUB_REPOSITORY,,}" >>"$GITHUB_ENV"

      # Before anything is published, since these steps check the tag against the versions.
      - name: Build the chart, the wheel and the notes
        run: |
          runbooks=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob/$GITHUB_REF_NAME/docs/runbooks
          deploy/helm/package "$GITHUB_REF_NAME" "$REGISTRY" "$REPOSITORY" "$runbooks" dist
          python -m pip wheel --no-deps --wheel-dir dist .
          ls "dist/throttlewatch-$VERSION-py3-none-any.whl"
          awk -v heading="## $VERSION" '/^## / { ours = ($0 == heading); next } ours' \
            CHANGELOG.md >"$RUNNER_TEMP/notes.md"
          test -s "$RUNNER_TEMP/notes.md"

      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - uses: docker/login-action@v3
        with:
          registry: ${{ env.REGISTRY }}
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - name: Publish the image
        uses: docker/build-push-action@v6
        with:
          context: .
          platforms: linux/amd64,linux/arm64
          push: true
          tags: ${{ env.REGISTRY }}/${{ env.REPOSITORY }}:${{ env.VERSION }}
          labels: |
            org.opencontainers.image.source=${{ github.server_url }}/${{ github.repository }}
            org.opencontainers.image.version=${{ env.VERSION }}
            org.opencontainers.image.revision=${{ github.sha }}

      - name: Publish the chart and the wheel
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          helm registry login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          helm push "dist/throttlewatch-$VERSION.tgz" "oci://$REGISTRY/$REPOSITORY/charts"
          gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --verify-tag \
            --notes-file "$RUNNER_TEMP/notes.md"
