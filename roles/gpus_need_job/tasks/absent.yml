---
- name: Stop and remove the service that closes the cards
  ansible.builtin.include_role:
    name: retire
  vars:
    retire_units: [labslurm-gpu-guard]
    retire_files: ["{{ __gpus_need_job_unit }}", "{{ __gpus_need_job_settings }}", /var/lib/labslurm-gpu-guard.json]
    retire_patterns: ["{{ __gpus_need_job_programs }}"]
