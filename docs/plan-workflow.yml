# Copy this to .github/workflows/plan.yml, and add the secret ANTHROPIC_API_KEY and the variable
# SNAPCONTEXT_REPOSITORY (the address that you install SnapContext from).
name: Plan

on:
  workflow_dispatch:
    inputs:
      task:
        description: What to do
        required: true

permissions:
  contents: write
  pull-requests: write

jobs:
  plan:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    env:
      # Passed as a variable, so that the task stays text.
      TASK: ${{ inputs.task }}
      BRANCH: snapcontext/${{ github.run_id }}-${{ github.run_attempt }}
    steps:
      - uses: actions/checkout@v5
        with:
          # The token must not lie in .git/config, where the agent's commands could read it.
          persist-credentials: false

      - name: Install SnapContext
        env:
          REPOSITORY: ${{ vars.SNAPCONTEXT_REPOSITORY }}
        run: cargo install --locked --git "$REPOSITORY" snapcontext

      # Install the project's dependencies here: the agent's commands have no network.

      - name: Carry out the plan
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: >-
          snapcontext plan --auto --parallel 3 --branch "$BRANCH"
          --max-tokens 5000000 --max-seconds 2700
          --summary "$RUNNER_TEMP/summary.md" -- "$TASK"

      - name: Open a pull request
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh auth setup-git
          git push origin "$BRANCH"
          gh pr create --head "$BRANCH" --title "${TASK:0:70}" --body-file "$RUNNER_TEMP/summary.md"
