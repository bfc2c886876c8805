---
- name: Copy, set aside or restore the old Slurm
  labslurm_old_slurm:
    state: "{{ old_slurm_state }}"
    folder: "{{ old_slurm_folder }}"
    conf: "{{ old_slurm_conf }}"
    config_dir: "{{ old_slurm_config_dir }}"
    prefix: "{{ old_slurm_prefix }}"
    packages: "{{ old_slurm_packages }}"
    unwanted_daemons: "{{ old_slurm_unwanted_daemons }}"
    new_files: "{{ old_slurm_new_files }}"
