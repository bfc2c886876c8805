---
__slurm_install_packed: /var/cache/labslurm-slurm.tar.gz
