name: CI
on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      # The runner is thrown away, and the tests start many programs that have no profile.
      - run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      # .ci/run is written for root on Debian 12. The tests need mounts and cgroups, and a /tmp that is no overlay.
      - run: docker run --rm --privileged --cgroupns=host -v /tmp -v "$PWD:/src:ro" golang:1.26-bookworm sh -c 'cp -r /src /tmp/cordon && /tmp/cordon/.ci/run'

  release:
    if: startsWith(github.ref, 'refs/tags/v')
    needs: test
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - run: release/build "$GITHUB_REF_NAME"
      - run: sudo env "PATH=$PATH" release/try dist/*_amd64.deb
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/*
        env:
          GH_TOKEN: ${{ github.token }}
