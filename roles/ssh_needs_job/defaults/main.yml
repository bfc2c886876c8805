---
ssh_needs_job_enabled: true
