# A tag such as v1.2.3 releases that version. docs/install.md says what the repository needs first.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  tarball:
    strategy:
      matrix: &machines
        include:
          - { machine: x86_64, runner: ubuntu-24.04 }
          - { machine: aarch64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    # Binaries need a glibc nearly as new as the one that they were built with, so this is older than the runner.
    container: rust:1.100-bookworm
    steps:
      - &checkout
        uses: actions/checkout@v5
        with:
          persist-credentials: false
      - &node
        uses: actions/setup-node@v5
        with:
          node-version: 26
          registry-url: https://registry.npmjs.org
      - name: Check that the tag is the version
        run: test "$GITHUB_REF_NAME" = "v$(cargo pkgid architect | sed 's/.*[#@]//')"
      - run: apt-get update && apt-get install -y --no-install-recommends libclang-dev python3
      - run: cargo build --locked --release --workspace
      - name: Check that glibc 2.35 is enough
        run: |
          needed=$(objdump -T target/release/architect{,-worker} | grep -o 'GLIBC_[0-9.]*' | sort -V | tail -n 1)
          dpkg --compare-versions "${needed#GLIBC_}" le 2.35
      - name: Gather the licences
        run: |
          git clone --depth 1 --recurse-submodules --shallow-submodules --branch "v$(cargo pkgid v8 | sed 's/.*@//')" \
            https://github.com/denoland/rusty_v8 "$RUNNER_TEMP/rusty_v8"
          npm --prefix packaging ci
          node packaging/notices.mjs "$RUNNER_TEMP/rusty_v8" >"$RUNNER_TEMP/notices"
      - run: packaging/pack-tarball target/release "$RUNNER_TEMP/notices" "architect-linux-$(uname -m).tar.gz"
      - uses: actions/upload-artifact@v4
        with:
          name: tarball-${{ matrix.machine }}
          path: architect-linux-*.tar.gz

  test:
    needs: tarball
    strategy:
      matrix: *machines
    runs-on: ${{ matrix.runner }}
    steps:
      - *checkout
      - *node
      - &tarballs
        uses: actions/download-artifact@v4
        with:
          pattern: tarball-*
          merge-multiple: true
          path: release
      - run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Install the release's binaries, and do the main job
        run: |
          source scripts/common.sh
          export TEST_BIN_DIR=$RUNNER_TEMP/architect-linux-${{ matrix.machine }}
          tar -xf release/architect-linux-${{ matrix.machine }}.tar.gz -C "$RUNNER_TEMP"
          provide_nsjail "$TEST_BIN_DIR"
          install_node_modules tests
          node --test tests/install.test.mjs

  images:
    needs: test
    strategy:
      matrix: *machines
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    steps:
      - *checkout
      - *tarballs
      - &docker-login
        run: docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
        env:
          TOKEN: ${{ github.token }}
      - name: Build the images from the tarball, and push them
        run: |
          tar -xf release/architect-linux-${{ matrix.machine }}.tar.gz -C "$RUNNER_TEMP"
          unpacked=$RUNNER_TEMP/architect-linux-${{ matrix.machine }}
          install -D -t "$RUNNER_TEMP/binaries/out/bin" "$unpacked"/architect{,-worker}
          install -D -m 644 -t "$RUNNER_TEMP/binaries/out/doc" "$unpacked"/{LICENSE,THIRD-PARTY-NOTICES.txt}
          tar -c -C "$RUNNER_TEMP/binaries" out | docker import - release-binaries
          for target in services runner browser; do
            image=ghcr.io/${GITHUB_REPOSITORY,,}-$target
            tag=${image%-services}:${GITHUB_REF_NAME#v}-${{ matrix.machine }}
            docker build --target "$target" --build-arg BINARIES=release-binaries --tag "$tag" \
              --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
            docker push "$tag"
          done

  publish:
    needs: images
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    steps:
      - *checkout
      - *node
      - *tarballs
      - run: packaging/pack-npm release release/*.tar.gz
      - uses: actions/upload-artifact@v4
        with:
          name: npm
          path: |
            release/*.tgz
            release/server.json
      - *docker-login
      - name: Give each image one tag for both architectures
        run: |
          for image in "ghcr.io/${GITHUB_REPOSITORY,,}"{,-runner,-browser}:"${GITHUB_REF_NAME#v}"; do
            docker buildx imagetools create --tag "$image" "$image"-{x86_64,aarch64}
          done
      - name: Make the release on GitHub
        run: |
          (cd release && sha256sum ./*.tar.gz ./*.tgz >SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file CHANGELOG.md release/*
        env:
          GH_TOKEN: ${{ github.token }}

  npm:
    needs: publish
    runs-on: ubuntu-24.04
    permissions:
      id-token: write
    steps:
      - *node
      - uses: actions/download-artifact@v4
        with:
          name: npm
      - run: npm publish ./*.tgz --access public --provenance
        env:
          NODE_AUTH_TOKEN: ${{ secrets.NPM_TOKEN }}
