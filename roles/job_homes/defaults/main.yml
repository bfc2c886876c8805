---
job_homes_enabled: true
