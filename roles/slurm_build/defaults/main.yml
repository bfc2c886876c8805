---
slurm_build_patches: []
slurm_build_options: []
slurm_build_required_files: []
slurm_build_jobs: 1
