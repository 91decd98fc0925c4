# Releases, and what rolls them out. See docs/releases.md.
VERSION := $(shell sed -n 's/^const Number = "\(.*\)"/\1/p' internal/version/version.go)
RELEASE := build/release
WHEEL := servingtrace_recorder-$(VERSION)-py3-none-any.whl
IMAGE := servingtrace_$(VERSION)_image.tar
GORELEASER := "$$(scripts/tool goreleaser=2.11.2)"

.PHONY: release release-snapshot test-release test-wheel lint-release test-kubernetes

release-snapshot: SNAPSHOT := --snapshot
release release-snapshot: build/tools/builder
	$(if $(SNAPSHOT),,test "$$(git describe --tags --exact-match)" = v$(VERSION))
	mkdir -p build && build/tools/builder --config builder-config.yaml --skip-compilation
	VERSION=$(VERSION) $(GORELEASER) release --clean --skip=publish $(SNAPSHOT)
	scripts/wheel $(RELEASE)
	for architecture in amd64 arm64; do \
		mkdir $(RELEASE)/$$architecture && \
		tar -xzf $(RELEASE)/servingtrace_$(VERSION)_linux_$$architecture.tar.gz -C $(RELEASE)/$$architecture || exit; \
	done
	scripts/image $(RELEASE)/$(IMAGE) amd64=$(RELEASE)/amd64 arm64=$(RELEASE)/arm64
	cd $(RELEASE) && sha256sum $(WHEEL) $(IMAGE) >> checksums.txt

# Tries the files that one of the two above has made.
test-release: bin/servingtrace
	go test -tags e2e -count 1 -v ./test/release
	go test -tags e2e -count 1 -v -run Image ./test/kubernetes -image $(CURDIR)/$(RELEASE)/$(IMAGE)

test-wheel: bin/servingtrace
	scripts/wheel build/wheel
	go test -tags e2e -count 1 -v -run Wheel ./test/release -release $(CURDIR)/build/wheel

lint: lint-release

lint-release:
	$(GORELEASER) check --quiet
	shellcheck="$$(scripts/tool shellcheck=0.11.0)" && "$$shellcheck" scripts/* .ci/run && \
		"$$(scripts/tool actionlint=1.7.12)" -shellcheck "$$shellcheck"

# The manifests on a real API server, the alert rules, and the image in a chroot. It needs root, buildah and promtool.
test-kubernetes: build
	scripts/image build/image.tar "$$(go env GOARCH)=bin"
	go test -tags e2e -count 1 -v ./test/kubernetes -image $(CURDIR)/build/image.tar
