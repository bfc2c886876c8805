---
job_mail_enabled: true
job_mail_restart: false
