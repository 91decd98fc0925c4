# Publishes a release when a tag such as v0.2.0 is pushed. See docs/releases.md.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: write
  packages: write

jobs:
  release:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with: {fetch-depth: 0, persist-credentials: false}
      - uses: actions/setup-go@v6
        with: {go-version: "1.26", cache: false}
      - uses: mamba-org/setup-micromamba@v2
      - name: Install buildah and skopeo
        run: sudo apt-get update && sudo apt-get install -y buildah skopeo
      - name: Build and try the files
        run: |
          make test
          sudo env "PATH=$PATH" "SUDO_UID=$UID" CI=true make release test-release
      - name: Publish the files
        env:
          GH_TOKEN: ${{ github.token }}
        working-directory: build/release
        run: |
          mapfile -t files < <(awk '{print $2}' checksums.txt)
          gh release create "$GITHUB_REF_NAME" --verify-tag --notes "See CHANGELOG.md." checksums.txt "${files[@]}"
      - name: Push the image, if the repository says where
        if: vars.IMAGE != ''
        env:
          IMAGE: ${{ vars.IMAGE }}
          REGISTRY_USER: ${{ vars.REGISTRY_USER || github.actor }}
          REGISTRY_TOKEN: ${{ secrets.REGISTRY_TOKEN || github.token }}
        run: |
          version=${GITHUB_REF_NAME#v}
          skopeo login --username "$REGISTRY_USER" --password-stdin "${IMAGE%%/*}" <<< "$REGISTRY_TOKEN"
          skopeo copy --all "oci-archive:build/release/servingtrace_${version}_image.tar" "docker://$IMAGE:$version"
