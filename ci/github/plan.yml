# Copy to .github/workflows/. docs/ci.md lists the variables, environments and secrets that it needs.
name: Plan

# Never pull_request_target, which would hand the credentials to code from a fork.
on:
  pull_request:
    paths: [infra/**]

permissions:
  contents: read

concurrency:
  group: groundplan-plan-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  plan:
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    environment: plan
    permissions:
      contents: read
      pull-requests: write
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
          command: plan
          directory: infra
          kubeconfig: ${{ secrets.PLAN_KUBECONFIG }}

  # A fork gets no credentials, and so only what needs none.
  validate:
    if: github.event.pull_request.head.repo.full_name != github.repository
    runs-on: ubuntu-latest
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
          command: validate
          directory: infra
          token: ""
