# Keeps a patched image of Argo CD or Tekton current. Each day it takes upstream's newest tag of your series, patches it,
# builds it, runs everyshard's downstream suite and pushes it. A tag built/NAME in your fork records that this is done.
#
# Copy this to .github/workflows/ on your fork's default branch. Put the steps of everyshard's manual in two
# executable scripts, which run in the patched checkout:
#   .everyshard/build   builds what the suite runs, at the path $OUT: Argo CD's binary, or a folder of Tekton's
#   .everyshard/push    pushes the images under $REGISTRY, with the tag $IMAGE_TAG. Upstream's is $UPSTREAM_TAG.
#
# Set the repository variables that the first step names, and the secret REGISTRY_PASSWORD.
name: Patched image

on:
  schedule:
    - cron: "43 4 * * *"
  workflow_dispatch:

permissions:
  contents: write

concurrency: patched-image

defaults:
  run:
    shell: bash

env:
  UPSTREAM: ${{ vars.UPSTREAM }}
  SERIES: ${{ vars.SERIES }}
  SUITE: ${{ vars.SUITE }}
  REGISTRY: ${{ vars.REGISTRY }}
  REGISTRY_USER: ${{ vars.REGISTRY_USER }}
  EVERYSHARD_REPOSITORY: ${{ vars.EVERYSHARD_REPOSITORY }}
  EVERYSHARD_TAG: ${{ vars.EVERYSHARD_TAG }}

jobs:
  find:
    runs-on: ubuntu-latest
    timeout-minutes: 5
    outputs:
      tag: ${{ steps.find.outputs.tag }}
    steps:
      - name: Check the repository variables
        run: |
          : "${UPSTREAM:?set this repository variable to the URL that you forked}"
          : "${SERIES:?set this repository variable to the minor release that you run, such as v3.5}"
          : "${SUITE:?set this repository variable to ARGOCD or TEKTON}"
          : "${REGISTRY:?set this repository variable to where the images go, such as registry.example.com/platform}"
          : "${REGISTRY_USER:?set this repository variable to the account that pushes them}"
          : "${EVERYSHARD_REPOSITORY:?set this repository variable to the owner/name of your copy of everyshard}"
          : "${EVERYSHARD_TAG:?set this repository variable to the tag of everyshard to patch with}"
          # Under another name the suite would be skipped, and pass.
          [[ $SUITE =~ ^(ARGOCD|TEKTON)$ ]] || { echo "SUITE is $SUITE: set it to ARGOCD or TEKTON"; exit 1; }
      - uses: actions/checkout@v6
        with:
          sparse-checkout: .everyshard
      - name: Find a release that is not built yet
        id: find
        run: |
          tag=$(git ls-remote --tags --refs --sort=version:refname "$UPSTREAM" "$SERIES.*" | sed -n 's|.*refs/tags/\(v[0-9.]*\)$|\1|p' | tail -n 1)
          : "${tag:?$UPSTREAM has no release in the series $SERIES}"
          built=$(git ls-remote origin "refs/tags/built/$tag-everyshard-$EVERYSHARD_TAG")
          [ -n "$built" ] || echo "tag=$tag" >> "$GITHUB_OUTPUT"

  image:
    needs: find
    if: needs.find.outputs.tag
    runs-on: ubuntu-latest
    timeout-minutes: 90
    env:
      UPSTREAM_TAG: ${{ needs.find.outputs.tag }}
      IMAGE_TAG: ${{ needs.find.outputs.tag }}-everyshard-${{ vars.EVERYSHARD_TAG }}
      OUT: ${{ github.workspace }}/out
    steps:
      - uses: actions/checkout@v6
        with:
          path: fork
          sparse-checkout: .everyshard
      # A private copy also needs a token here.
      - uses: actions/checkout@v6
        with:
          repository: ${{ vars.EVERYSHARD_REPOSITORY }}
          ref: ${{ vars.EVERYSHARD_TAG }}
          path: everyshard
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: stable
          cache: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Install the tools
        run: |
          micromamba create -y -p "$RUNNER_TEMP/tools" -c conda-forge crane ko redis-server
          echo "$RUNNER_TEMP/tools/bin" >> "$GITHUB_PATH"
          # The suite runs the programs in a network namespace of its own.
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Patch
        run: |
          git clone --depth 1 --branch "$UPSTREAM_TAG" "$UPSTREAM" upstream
          make -C everyshard build
          everyshard/bin/everyshard patch upstream
      - name: Build
        working-directory: upstream
        run: ../fork/.everyshard/build
      - name: Run the downstream suite
        run: env CI=true "${SUITE}_CHECKOUT=$PWD/upstream" "${SUITE}_PATCHED=$OUT" make -C everyshard downstream
      - name: Push
        working-directory: upstream
        env:
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          crane auth login "${REGISTRY%%/*}" --username "$REGISTRY_USER" --password-stdin <<< "$REGISTRY_PASSWORD"
          ../fork/.everyshard/push
      - name: Record it
        run: git -C fork push origin "HEAD:refs/tags/built/$IMAGE_TAG"
