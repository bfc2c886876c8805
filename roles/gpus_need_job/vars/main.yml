---
__gpus_need_job_unit: /etc/systemd/system/labslurm-gpu-guard.service
__gpus_need_job_settings: /etc/labslurm-gpu-guard.json
__gpus_need_job_programs: /usr/local/libexec/labslurm/gpu_guard
