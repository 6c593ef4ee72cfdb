# Copy to .github/workflows/, and put your copy of Groundplan and a commit of it in place of
# YOUR_ACCOUNT/groundplan@COMMIT. docs/ci.md lists the environments and secrets that it needs.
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
      - uses: YOUR_ACCOUNT/groundplan@COMMIT
        with:
          command: drift
          directory: infra
          all: true
          kubeconfig: ${{ secrets.PLAN_KUBECONFIG }}
          token: ""
