---
nightly_backup_enabled: true
nightly_backup_restart: false
nightly_backup_token: ""
