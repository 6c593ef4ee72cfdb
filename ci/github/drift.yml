# Copy to .github/workflows/. docs/ci.md lists the variables, environments and secrets that it needs.
name: Drift

on:
  schedule:
    - cron: 17 3 * * *
  workflow_dispatch:

permissions:
  contents: read

jobs:
  drift:
    runs-on: ubuntu-latest
    environment: plan
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.GROUNDPLAN_REPOSITORY }}
          ref: ${{ vars.GROUNDPLAN_REF }}
          path: .groundplan-action
          persist-credentials: false
      - uses: ./.groundplan-action
        with:
          command: drift
          directory: infra
          kubeconfig: ${{ secrets.PLAN_KUBECONFIG }}
          token: ""
