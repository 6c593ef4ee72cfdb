#!/usr/bin/env bash
# The steps of the GitHub Action in action.yml.
set -euo pipefail

built=$RUNNER_TEMP/groundplan-bin/groundplan

# The cache key of the built binary. An action's files come without their Git history, and some scripts are compiled in.
fingerprint() {
  cd "$GITHUB_ACTION_PATH"
  local sum
  sum=$(find . -name target -prune -o -type f \( -name '*.rs' -o -name '*.*sh' -o -name 'Cargo.*' \) \
    -exec shasum -a 256 {} + | LC_ALL=C sort | shasum -a 256)
  echo "fingerprint=${sum%% *}" >>"$GITHUB_OUTPUT"
}

build() {
  cd "$GITHUB_ACTION_PATH"
  cargo build --release --locked --target-dir "$RUNNER_TEMP/groundplan-target"
  mkdir -p "$(dirname "$built")"
  cp "$RUNNER_TEMP/groundplan-target/release/groundplan" "$built"
}

groundplan() {
  command "${INPUT_BINARY:-$built}" "-chdir=$INPUT_DIRECTORY" "$@"
}

# A failed plan is posted too, so that an old comment never stands for a new commit.
plan() {
  local status=0
  groundplan plan ${scope:+"$scope"} -input=false -no-color "-out=$scratch/plan" ${INPUT_FAIL_ON:+"-fail-on=$INPUT_FAIL_ON"} 2>&1 |
    tee "$scratch/log" || status=$?
  if [[ -f $scratch/plan ]]; then
    groundplan comment "$scratch/plan"
  else
    groundplan comment -failed "$scratch/log"
  fi
  return "$status"
}

apply() {
  if [[ -n $INPUT_DIGEST ]]; then
    groundplan apply ${scope:+"$scope"} -input=false -auto-approve "-expect-digest=$INPUT_DIGEST"
  else
    groundplan apply ${scope:+"$scope"} -input=false -reviewed
  fi
}

# Fails on any difference: a change made by hand, or one that was merged and never applied.
drift() {
  local status=0
  groundplan drift ${scope:+"$scope"} -markdown -detailed-exitcode >>"$GITHUB_STEP_SUMMARY" || status=$?
  groundplan plan ${scope:+"$scope"} -input=false -detailed-exitcode "-out=$scratch/plan" || status=$?
  if [[ -f $scratch/plan ]]; then
    groundplan show -markdown "$scratch/plan" >>"$GITHUB_STEP_SUMMARY"
  fi
  return "$status"
}

run() {
  scratch=$(mktemp -d "$RUNNER_TEMP/groundplan.XXXXXX")
  if [[ -n $INPUT_KUBECONFIG ]]; then
    export KUBECONFIG=$scratch/kubeconfig
    printf '%s\n' "$INPUT_KUBECONFIG" >"$KUBECONFIG"
  fi
  unset INPUT_KUBECONFIG

  # A forge gives only zeros for the commit before a branch's first.
  scope=
  if [[ ${INPUT_CHANGED-} == *[!0]* ]]; then
    scope=-changed=$INPUT_CHANGED
  elif [[ ${INPUT_ALL-} == true ]]; then
    scope=-all
  fi

  # A plan prints users' text, which the runner must not take for its own commands.
  resume=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
  trap 'rm -rf "$scratch"; echo "::$resume::"' EXIT
  echo "::stop-commands::$resume"

  case $INPUT_COMMAND in
    validate) groundplan validate ${scope:+"$scope"} ;;
    plan) plan ;;
    apply) apply ;;
    drift) drift ;;
    *)
      echo "The command input must be validate, plan, apply or drift." >&2
      return 1
      ;;
  esac
}

case $1 in
  fingerprint) fingerprint ;;
  build) build ;;
  run) run ;;
esac
