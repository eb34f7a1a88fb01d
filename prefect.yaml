# Deploys wouldbe's flow to a Prefect server. Copy this file beside your wouldbe.yaml, then:
#   prefect work-pool create wouldbe --type process
#   prefect deploy --all
#   prefect worker start --pool wouldbe
name: wouldbe

# Each project's deployments get names of their own, from its config's name and path.
build:
  - wouldbe.flows.schedule.name_project:
      id: project
      config: &config wouldbe.yaml

# The flow comes from the installed package, and runs in the folder where it was deployed.
pull: null

definitions:
  evaluation: &evaluation
    entrypoint: wouldbe.flows.evaluation.evaluation
    concurrency_limit: 1
    parameters:
      config: *config
      logs: null      # replaces the config's logs
      snapshot: null  # reruns on a stored snapshot
      as_of: null     # backfills a past night, such as "2026-03-01"
    work_pool:
      name: wouldbe
      job_variables:
        env:  # Prefect starts before wouldbe can switch these off
          DO_NOT_TRACK: "1"
          PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY: "false"
          PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS: "false"

deployments:
  - <<: *evaluation
    name: "{{ project.name }}-nightly"
    description: Evaluates the candidates on the newest logs, every night.
    schedules:
      - cron: "0 2 * * *"
        timezone: UTC

  - <<: *evaluation
    name: "{{ project.name }}-on-demand"
    description: Evaluates other logs, a stored snapshot or a past night.
