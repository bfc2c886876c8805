---
teams_enabled: true
teams_settings: "{}"
teams_follow_groups: false
teams_restart: false
