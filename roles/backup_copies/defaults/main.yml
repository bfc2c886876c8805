---
backup_copies_enabled: true
backup_copies_restart: false
backup_copies_port: 306
backup_copies_keep: 5
