# Copy this to .github/workflows/ in a repository that has been patched with `everyshard patch`,
# and has a module like this example's in conformance/.
#
# everyshard is not published, so it is installed from a checkout. Set two repository variables:
#   EVERYSHARD_REPOSITORY   owner/name of your copy of it; a private one also needs a token below
#   EVERYSHARD_REF          the commit that made your patch, since --check compares with its code
name: Sharding

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  conformance:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      # Without them, the second checkout would quietly be of this repository.
      - name: Check the repository variables
        env:
          EVERYSHARD_REPOSITORY: ${{ vars.EVERYSHARD_REPOSITORY }}
          EVERYSHARD_REF: ${{ vars.EVERYSHARD_REF }}
        run: |
          : "${EVERYSHARD_REPOSITORY:?set this repository variable to the owner/name of your copy of everyshard}"
          : "${EVERYSHARD_REF:?set this repository variable to the commit of everyshard that made your patch}"
      - uses: actions/checkout@v6
        with:
          path: controller
          persist-credentials: false
      - uses: actions/checkout@v6
        with:
          repository: ${{ vars.EVERYSHARD_REPOSITORY }}
          ref: ${{ vars.EVERYSHARD_REF }}
          path: everyshard
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: controller/conformance/go.mod
          cache-dependency-path: "**/go.sum"
      # The suite fetches etcd and the Kubernetes servers from conda-forge with it.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Install everyshard
        working-directory: everyshard
        run: go install -trimpath ./cmd/everyshard
      - name: Check the patch
        working-directory: controller
        run: everyshard patch --check
      - name: Run the conformance suite
        working-directory: controller/conformance
        run: |
          go mod edit -replace "github.com/everyshard/everyshard=$GITHUB_WORKSPACE/everyshard"
          go test -trimpath -count=1 -timeout 20m -v .
