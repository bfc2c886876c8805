---
__shared_mounts_program: /usr/local/libexec/labslurm/shared-folders
__shared_mounts_unit: labslurm-shared-folders.service
