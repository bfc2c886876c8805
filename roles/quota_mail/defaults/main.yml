---
quota_mail_enabled: true
quota_mail_cluster: cluster
quota_mail_folders: []
quota_mail_restart: false
