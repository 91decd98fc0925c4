# The archives of a release. `make release-snapshot` runs this, and adds the wheel and the image.
version: 2
project_name: servingtrace
dist: build/release

env: [CGO_ENABLED=0]

builds:
  - id: command
    main: ./cmd/servingtrace
    binary: servingtrace
    targets: [linux_amd64_v1, linux_arm64_v8.0, darwin_amd64_v1, darwin_arm64_v8.0]
    flags: &flags [-trimpath]
    ldflags: &ldflags [-s -w]
    mod_timestamp: &time "{{ .CommitTimestamp }}"
  - id: collector
    # The sources that ocb generates.
    dir: build/otelcol
    binary: otelcol-servingtrace
    targets: [linux_amd64_v1, linux_arm64_v8.0]
    flags: *flags
    ldflags: *ldflags
    mod_timestamp: *time

archives:
  - name_template: "{{ .ProjectName }}_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    allow_different_binary_count: true
    files:
      - LICENSE
      - README.md
      - CHANGELOG.md
      - docs
      - deploy
      - {src: "cmd/servingtrace/internal/output/report/page/assets/echarts/LICENSE*", dst: licenses/echarts, strip_parent: true}
      - {src: cmd/servingtrace/internal/output/report/page/assets/echarts/NOTICE, dst: licenses/echarts/NOTICE}

checksum:
  name_template: checksums.txt

snapshot:
  version_template: "{{ .Env.VERSION }}"

changelog:
  disable: true

# The workflow publishes, once the wheel and the image are there too.
release:
  disable: true
