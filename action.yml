name: Groundplan
description: Plan on a pull request, apply what was reviewed, or check for drift.

inputs:
  command:
    description: validate, plan (and comment on the pull request), apply or drift.
    required: true
  directory:
    description: The directory of the root module, or the one that has all the stacks below it.
    default: .
  all:
    description: With true, work on every stack at and below the directory.
    default: "false"
  changed:
    description: Work only on the stacks that differ from this Git revision, and on those that read them.
    default: ""
  binary:
    description: The path of a groundplan binary. Without it, the action builds one from its own source.
    default: ""
  kubeconfig:
    description: The text of a kubeconfig. It is on disk only while Groundplan runs.
    default: ""
  fail-on:
    description: For plan, what fails the job. Any of delete, replace and drift, with commas between.
    default: ""
  digest:
    description: For apply, the digest of the plan to apply, in place of the one that was reviewed.
    default: ""
  token:
    description: The token with which plan and apply read and write the pull request's comments.
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    - id: source
      if: inputs.binary == ''
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/ci/action.sh" fingerprint

    - id: cache
      if: inputs.binary == ''
      uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/groundplan-bin
        key: groundplan-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.fingerprint }}

    - if: inputs.binary == '' && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/ci/action.sh" build

    # Inputs travel as variables, so that none is ever read as shell.
    - shell: bash
      run: bash "$GITHUB_ACTION_PATH/ci/action.sh" run
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_DIRECTORY: ${{ inputs.directory }}
        INPUT_ALL: ${{ inputs.all }}
        INPUT_CHANGED: ${{ inputs.changed }}
        INPUT_BINARY: ${{ inputs.binary }}
        INPUT_KUBECONFIG: ${{ inputs.kubeconfig }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_DIGEST: ${{ inputs.digest }}
        GROUNDPLAN_FORGE_TOKEN: ${{ inputs.token }}
