---
- name: See whether conda is installed
  ansible.builtin.stat:
    path: "{{ conda_prefix }}/.labslurm-installed"
    get_checksum: false
  register: __conda_mark

- name: Install conda
  when: not __conda_mark.stat.exists
  block:
    - name: Make conda's folder
      labslurm_files:
        folders: [{path: "{{ conda_prefix | dirname }}"}]

    - name: Copy conda's installer
      ansible.builtin.copy:
        src: "{{ conda_installer }}"
        dest: "{{ conda_prefix | dirname }}/installer.sh"
        mode: "0600"

    - name: Run conda's installer
      ansible.builtin.shell:
        cmd: |
          set -e
          umask 022
          rm -rf --one-file-system {{ conda_prefix | quote }}
          # The installer runs programs from its temporary folder, and /tmp may be mounted noexec.
          TMPDIR=$PWD timeout 3600 bash installer.sh -b -p {{ conda_prefix | quote }} </dev/null >&2
          {{ conda_prefix | quote }}/bin/conda --version
          rm installer.sh
          touch {{ conda_prefix | quote }}/.labslurm-installed
        chdir: "{{ conda_prefix | dirname }}"
        creates: "{{ conda_prefix }}/.labslurm-installed"
