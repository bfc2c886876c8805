---
- name: See whether the environment is installed
  ansible.builtin.stat:
    path: /opt/labslurm-jupyter.d/{{ jupyter_name }}/.labslurm-installed
    get_checksum: false
  register: __jupyter_mark
  when: jupyter_enabled

- name: Copy the wheels
  ansible.builtin.copy:
    src: "{{ jupyter_wheels }}"
    dest: /opt/labslurm-jupyter.tar
    mode: "0600"
  when: jupyter_enabled and not __jupyter_mark.stat.exists

- name: Install the environment, and remove those that are out of use
  ansible.builtin.shell:
    cmd: "set -- {{ (jupyter_name if jupyter_enabled else '') | quote }}\n{{ lookup('ansible.builtin.file', 'use-environment.sh') }}"
    executable: /bin/bash
  register: __jupyter_used
  changed_when: __jupyter_used.stdout != ""
