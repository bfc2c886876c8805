---
old_slurm_folder: /var/lib/labslurm-adopted
old_slurm_conf: ""
old_slurm_config_dir: /etc/slurm
old_slurm_packages: []
old_slurm_unwanted_daemons: []
old_slurm_new_files: {}
