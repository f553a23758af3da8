# Copy this to .github/workflows/proof.yml, and add the variable SNAPCONTEXT_REPOSITORY (the address
# that you install SnapContext from). It needs no model and no key.
name: Proof

on: pull_request

jobs:
  prove:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    # This job runs the pull request's code, so its token cannot write.
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          # The merge base must be there.
          fetch-depth: 0
          persist-credentials: false

      - name: Install SnapContext
        env:
          REPOSITORY: ${{ vars.SNAPCONTEXT_REPOSITORY }}
        run: cargo install --locked --git "$REPOSITORY" snapcontext

      # Install the project's dependencies here: the tests have no network.

      - name: Prove the change
        env:
          BASE: origin/${{ github.base_ref }}
        run: snapcontext prove --auto --base "$BASE" --summary "$RUNNER_TEMP/receipt.md"

      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: receipt
          path: ${{ runner.temp }}/receipt.md
          if-no-files-found: error

  comment:
    needs: prove
    # A fork's token cannot comment. Its receipt is on the first job's summary page.
    if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
    runs-on: ubuntu-latest
    permissions:
      pull-requests: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: receipt

      - name: Post the receipt
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.html_url }}
        run: gh pr comment "$PULL_REQUEST" --edit-last --create-if-none --body-file receipt.md
