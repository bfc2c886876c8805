---
slurm_install_replace: false
