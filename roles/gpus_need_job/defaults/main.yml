---
gpus_need_job_enabled: true
gpus_need_job_cgroups: [user.slice]
gpus_need_job_groups: [sudo]
gpus_need_job_users: []
gpus_need_job_open_minors: []
gpus_need_job_restart: false
