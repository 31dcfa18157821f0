# Copy to .gitlab-ci.yml. Expects farm's source in tools/farm, a farm.yaml, and shell runners with
# Python 3.11+: one with KVM, JDK 17 and $ANDROID_HOME, and one with adb and phones.
.farm:
  variables:
    GIT_SUBMODULE_STRATEGY: normal
    FARM_CACHE: $CI_PROJECT_DIR/farm-cache
  before_script:
    - python3 -m venv .venv
    - . .venv/bin/activate
    - pip install ./tools/farm
  artifacts:
    when: always
    paths: [farm-run, farm-cache/emulators/logs]
    reports:
      junit: farm-run/junit.xml
  retry:
    max: 1
    exit_codes: 3 # The lab failed. A crash of the workload is 1, and is never retried.

emulator:
  extends: .farm
  tags: [kvm]
  timeout: 45m
  script:
    - farm run --emulator api=34,target=google_apis --out farm-run

phones:
  extends: .farm
  tags: [phones]
  timeout: 6h
  resource_group: phone-shelf
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  script:
    - farm run --devices physical --launches 300 --lease-wait 1h --out farm-run
