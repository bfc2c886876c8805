---
- name: Make the tree for the lab's modulefiles
  ansible.builtin.command:
    argv: [install, --directory, --mode=0755, --, "{{ item }}"]
    creates: "{{ item }}"
  loop: "{{ modules_new_trees }}"

- name: Write the profile scripts and modulefiles
  labslurm_files:
    files: "{{ modules_files }}"
    absent: "{{ modules_absent }}"
