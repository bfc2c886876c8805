---
- name: Look for the build
  ansible.builtin.stat:
    path: "{{ slurm_install_prefix }}"
  register: slurm_install_existing

- name: Send the build
  ansible.builtin.copy:
    src: "{{ slurm_install_archive }}"
    dest: "{{ __slurm_install_packed }}"
    mode: "0600"
  when: slurm_install_replace or not slurm_install_existing.stat.exists

- name: Unpack the build and link its commands
  labslurm_slurm_tree:
    archive: "{{ __slurm_install_packed }}"
    prefix: "{{ slurm_install_prefix }}"
    link: "{{ slurm_install_link }}"
