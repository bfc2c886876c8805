---
monthly_report_enabled: true
monthly_report_restart: false
