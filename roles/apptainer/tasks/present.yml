---
- name: See what the host has
  ansible.builtin.stat:
    path: "{{ item }}"
    get_checksum: false
  loop: ["{{ apptainer_prefix }}/.labslurm-installed", /etc/apparmor.d/abi/4.0, /proc/sys/kernel/apparmor_restrict_unprivileged_userns]
  register: __apptainer_seen

- name: Unpack Apptainer
  when: not __apptainer_seen.results[0].stat.exists
  block:
    - name: Make Apptainer's folder
      labslurm_files:
        folders: [{path: "{{ apptainer_prefix | dirname }}"}]

    - name: Copy Apptainer's package
      ansible.builtin.copy:
        src: "{{ apptainer_package }}"
        dest: "{{ apptainer_prefix | dirname }}/package.conda"
        mode: "0600"

    - name: Unpack Apptainer's package
      ansible.builtin.shell:
        cmd: |
          set -e
          umask 022
          prefix={{ apptainer_prefix | quote }}
          rm -rf --one-file-system "$prefix" unzipped
          python3 -I -m zipfile --extract package.conda unzipped
          mkdir -p "$prefix/var/apptainer/mnt/session"
          tar --zstd --no-same-owner --no-same-permissions -C "$prefix" -xf unzipped/pkg-*.tar.zst
          "$prefix/bin/apptainer" --version
          rm -r package.conda unzipped
          touch "$prefix/.labslurm-installed"
        chdir: "{{ apptainer_prefix | dirname }}"
        creates: "{{ apptainer_prefix }}/.labslurm-installed"

- name: Place Apptainer's command and its cache
  labslurm_files:
    folders: [{path: /var/cache/labslurm-apptainer, mode: "1777"}]
    files:
      - {path: "{{ apptainer_command }}", mode: "0755", content: "{{ lookup('ansible.builtin.template', 'apptainer.j2') }}"}
      - path: /etc/tmpfiles.d/labslurm-apptainer.conf
        content: |
          # Written by labslurm: what nobody has used for two weeks leaves Apptainer's cache.
          d /var/cache/labslurm-apptainer 1777 root root 14d
          {{ 'e ' ~ apptainer_scratch ~ '/labslurm-apptainer-[0-9]* - - - 14d' if apptainer_scratch else '' }}

- name: Allow Apptainer user namespaces
  when: __apptainer_seen.results[1].stat.exists and __apptainer_seen.results[2].stat.exists
  block:
    - name: Place Apptainer's AppArmor profile
      labslurm_files:
        files: [{path: /etc/apparmor.d/labslurm-apptainer, content: "{{ lookup('ansible.builtin.template', 'apparmor.j2') }}"}]
      register: __apptainer_profile

    # Also when the file is as it was, since an interrupted run may not have loaded it.
    - name: Load Apptainer's AppArmor profile
      ansible.builtin.shell: "! aa-enabled --quiet || apparmor_parser --replace /etc/apparmor.d/labslurm-apptainer"
      changed_when: __apptainer_profile is changed
