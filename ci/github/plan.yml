# Copy to .github/workflows/, and put your copy of Groundplan and a commit of it in place of
# YOUR_ACCOUNT/groundplan@COMMIT. docs/ci.md lists the environments and secrets that it needs.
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
    if: github.event.pull_request.head.repo.full_name == github.repository && github.actor != 'dependabot[bot]'
    runs-on: ubuntu-latest
    environment: plan
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          # The job has the merge commit, whose first parent is the target branch.
          fetch-depth: 2
      - uses: YOUR_ACCOUNT/groundplan@COMMIT
        with:
          command: plan
          changed: HEAD^
          directory: infra
          all: true
          kubeconfig: ${{ secrets.PLAN_KUBECONFIG }}

  # A job for a fork or for Dependabot gets no secrets, and a fork's gets no variables either.
  validate:
    if: github.event.pull_request.head.repo.full_name != github.repository || github.actor == 'dependabot[bot]'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: YOUR_ACCOUNT/groundplan@COMMIT
        with:
          command: validate
          directory: infra
          all: true
          token: ""
