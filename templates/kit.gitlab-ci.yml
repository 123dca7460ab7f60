# The pipeline that Kit triggers for each report. The runner's policy names Kit's three variables, so this
# file doesn't. See docs/kit.md.
# A trigger also runs the project's other jobs, a deploy included: triage.gitlab-ci.yml shows how to keep them out.
#
# To keep a job that you already have, give it the tag: Kit's URL and token variables then point at the
# gate. The job can't download anything, so its agent must be in the image.
triage:
  tags: [triagebox]
  rules:
    - if: $CI_PIPELINE_SOURCE == "trigger"
  timeout: 50 minutes # Kit's token lasts an hour
  script:
    - triagebox agent
  artifacts:
    when: always
    access: developer
    expire_in: 30 days
    paths: [triage-results/]
