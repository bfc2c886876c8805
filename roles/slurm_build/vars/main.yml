---
__slurm_build_inputs: /var/cache/labslurm-source
__slurm_build_work: /var/cache/private/labslurm-build
