---
slurm_install_replace: false
slurm_install_link: true
