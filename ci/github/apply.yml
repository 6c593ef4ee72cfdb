# Copy to .github/workflows/. docs/ci.md lists the variables, environments and secrets that it needs.
name: Apply

on:
  push:
    branches: [main]
    paths: [infra/**]
  workflow_dispatch:
    inputs:
      digest:
        description: The digest of the plan that you approve
        required: true

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: groundplan-apply
  cancel-in-progress: false

jobs:
  apply:
    if: github.ref == 'refs/heads/main'
    runs-on: ubuntu-latest
    environment: production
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
          command: apply
          directory: infra
          digest: ${{ inputs.digest }}
          kubeconfig: ${{ secrets.APPLY_KUBECONFIG }}
