name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: write

jobs:
  release:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - run: make release
      # The version goes into every patch's stamp, so it is a constant in the source.
      - name: Check that the tag is the command's version
        run: out/release/everyshard-linux-amd64 version | grep -F "everyshard ${GITHUB_REF_NAME#v} "
      - name: Publish, with that version's part of the changelog
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          awk -v version="${GITHUB_REF_NAME#v}" '/^## / { wanted = $2 == version; next } wanted' CHANGELOG.md > out/notes.md
          gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file out/notes.md out/release/*
