# One job that triages one report. Commit this file, and add to .gitlab-ci.yml:
#
#   include:
#     - local: triage.gitlab-ci.yml
#
# A report's pipeline also runs the project's other jobs, a deploy included. If it has any, move them to
# jobs.gitlab-ci.yml and add to that list:
#
#     - local: jobs.gitlab-ci.yml
#       rules:
#         - if: $CI_PIPELINE_SOURCE == "trigger" || $TRIAGE_REPORT_ID
#           when: never
#         - when: always
#
# The job is in the stage "test". To change that or the tag, repeat `triage:` there with the new value.

# These appear in the "Run pipeline" form.
variables:
  TRIAGE_REPORT_ID:
    value: ""
    description: The number of the issue to triage.
  TRIAGE_TARGET:
    value: ""
    description: Optional. The policy's target that the report is about.
  TRIAGE_REF:
    value: ""
    description: Optional. The branch, tag or commit that was reported.
  TRIAGE_RETEST:
    value: ""
    description: Optional. In place of a triage, run the proved reproducer on this branch, tag or commit.

triage:
  tags: [triagebox]
  # The project's default image, services, hooks, cache and scripts are meant for other runners.
  inherit:
    default: false
    variables: [TRIAGE_REPORT_ID, TRIAGE_TARGET, TRIAGE_REF, TRIAGE_RETEST, TRIAGE_FORCE]
  needs: []
  rules:
    # A webhook names its issue in TRIGGER_PAYLOAD, and any other trigger in TRIAGE_REPORT_ID.
    - if: $CI_PIPELINE_SOURCE == "trigger"
    - if: $TRIAGE_REPORT_ID && $CI_PIPELINE_SOURCE =~ /^(web|api|pipeline|parent_pipeline)$/
  timeout: 1 hour
  script:
    - triagebox agent
  artifacts:
    when: always
    access: developer
    expire_in: 30 days
    paths: [triage-results/]
