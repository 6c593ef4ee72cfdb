# Copy to .github/workflows/, and put your copy of Groundplan and a commit of it in place of
# YOUR_ACCOUNT/groundplan@COMMIT. docs/ci.md lists the environments and secrets that it needs.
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
          fetch-depth: 0
      - uses: YOUR_ACCOUNT/groundplan@COMMIT
        with:
          command: apply
          directory: infra
          all: true
          changed: ${{ github.event.before }}
          digest: ${{ inputs.digest }}
          kubeconfig: ${{ secrets.APPLY_KUBECONFIG }}
