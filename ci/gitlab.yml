# Copy to .gitlab/groundplan.yml, which gitlab-main.yml includes. docs/ci.md lists the variables that it needs.

variables:
  GROUNDPLAN_DIRECTORY: infra
  # Empty it if the directory is one root module, and the others below it are not to be planned.
  GROUNDPLAN_ALL: "true"
  GROUNDPLAN_FAIL_ON: ""
  GROUNDPLAN_DIGEST: ""

.groundplan:
  # An image of yours, with a shell, git and groundplan on PATH.
  image: $GROUNDPLAN_IMAGE
  stage: test

# A fork gets no credentials, and so only what needs none.
groundplan-validate:
  extends: .groundplan
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" && $CI_MERGE_REQUEST_SOURCE_PROJECT_ID != $CI_MERGE_REQUEST_PROJECT_ID
  script:
    - groundplan "-chdir=$GROUNDPLAN_DIRECTORY" validate ${GROUNDPLAN_ALL:+-all}

groundplan-plan:
  extends: .groundplan
  interruptible: true
  environment: {name: plan, action: verify}
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" && $CI_MERGE_REQUEST_SOURCE_PROJECT_ID == $CI_MERGE_REQUEST_PROJECT_ID
      changes: [$GROUNDPLAN_DIRECTORY/**/*]
  variables:
    # The merge needs the history back to where the branches parted.
    GIT_DEPTH: "0"
  script:
    # The job has only the source branch, unless it is in a merged results pipeline. A plan of that
    # would undo whatever the target has gained since, so the target is merged in first.
    # A failed plan is posted too, so that an old comment never stands for a new commit.
    - |
      merge_target() {
        if [ -z "${CI_MERGE_REQUEST_TARGET_BRANCH_NAME-}" ] || [ -n "${CI_MERGE_REQUEST_TARGET_BRANCH_SHA-}" ]; then
          return 0
        fi
        git fetch --quiet origin "refs/heads/$CI_MERGE_REQUEST_TARGET_BRANCH_NAME" &&
          git -c user.name=Groundplan -c user.email=groundplan@invalid merge --no-edit FETCH_HEAD
      }
      scratch=$(mktemp -d)
      status=0
      {
        merge_target &&
          groundplan "-chdir=$GROUNDPLAN_DIRECTORY" plan -input=false -no-color "-out=$scratch/plan" \
            ${GROUNDPLAN_ALL:+"-changed=${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-FETCH_HEAD}"} \
            ${GROUNDPLAN_FAIL_ON:+"-fail-on=$GROUNDPLAN_FAIL_ON"}
      } >"$scratch/log" 2>&1 || status=$?
      cat "$scratch/log"
      if [ -f "$scratch/plan" ]; then
        groundplan "-chdir=$GROUNDPLAN_DIRECTORY" comment "$scratch/plan" || status=$?
      else
        groundplan "-chdir=$GROUNDPLAN_DIRECTORY" comment -failed "$scratch/log" || status=$?
      fi
      rm -rf "$scratch"
      exit "$status"

groundplan-apply:
  extends: .groundplan
  stage: deploy
  environment: {name: production}
  resource_group: groundplan-$GROUNDPLAN_DIRECTORY
  variables:
    GIT_DEPTH: "0"
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $CI_PIPELINE_SOURCE == "push"
      changes: [$GROUNDPLAN_DIRECTORY/**/*]
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $CI_PIPELINE_SOURCE == "web" && $GROUNDPLAN_DIGEST
  script:
    - |
      # A pipeline that no push has started has only zeros for the commit before.
      case ${CI_COMMIT_BEFORE_SHA-} in
        *[!0]*) scope=-changed=$CI_COMMIT_BEFORE_SHA ;;
        *) scope=-all ;;
      esac
      if [ -n "$GROUNDPLAN_DIGEST" ]; then
        groundplan "-chdir=$GROUNDPLAN_DIRECTORY" apply ${GROUNDPLAN_ALL:+"$scope"} -input=false -auto-approve "-expect-digest=$GROUNDPLAN_DIGEST"
      else
        groundplan "-chdir=$GROUNDPLAN_DIRECTORY" apply ${GROUNDPLAN_ALL:+"$scope"} -input=false -reviewed
      fi

# Fails on any difference: a change made by hand, or one that was merged and never applied.
groundplan-drift:
  extends: .groundplan
  environment: {name: plan, action: verify}
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $CI_PIPELINE_SOURCE == "schedule"
  script:
    - |
      status=0
      groundplan "-chdir=$GROUNDPLAN_DIRECTORY" drift ${GROUNDPLAN_ALL:+-all} -detailed-exitcode || status=$?
      groundplan "-chdir=$GROUNDPLAN_DIRECTORY" plan ${GROUNDPLAN_ALL:+-all} -input=false -detailed-exitcode || status=$?
      exit "$status"
