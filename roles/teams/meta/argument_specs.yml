---
argument_specs:
  main:
    short_description: Keep users in their teams, and send their jobs to their teams' nodes
    options:
      teams_enabled: {type: bool, default: true, description: False removes it.}
      teams_settings:
        description: The text of /etc/labslurm-teams.json, which onhost/teams/settings.py describes.
        default: "{}"
      teams_follow_groups: {type: bool, default: false, description: "Run the timer, which one host of a cluster does."}
      teams_restart: {type: bool, default: false, description: Restart the timer.}
