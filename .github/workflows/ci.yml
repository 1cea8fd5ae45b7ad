name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    container:
      image: rust:1.100-bookworm
      # The tests make namespaces and mounts, and killed jails need reaping.
      options: --privileged --init
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 26
      - name: Allow unprivileged user namespaces
        run: echo 0 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns
      - run: rustup component add clippy rustfmt
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run
      - name: Check that every dependency has a licence text
        run: |
          npm --prefix packaging ci
          node --test tests/deployment/notices.test.mjs
