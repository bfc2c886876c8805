---
- name: Unpack the build and link its commands
  labslurm_send_build:
    archive: "{{ slurm_install_archive | default(omit) }}"
    sha256: "{{ slurm_install_sha256 | default(omit) }}"
    prefix: "{{ slurm_install_prefix }}"
    replace: "{{ slurm_install_replace }}"
    link: "{{ slurm_install_link }}"
