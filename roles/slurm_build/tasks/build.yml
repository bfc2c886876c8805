---
- name: Stop a compile that an earlier run left behind
  ansible.builtin.systemd_service:
    name: labslurm-build.service
    state: stopped
  register: slurm_build_stopped
  failed_when: slurm_build_stopped is failed and slurm_build_stopped.status.LoadState | default('not-found') != 'not-found'

- name: Send the source
  ansible.builtin.copy:
    src: "{{ item }}"
    dest: "{{ __slurm_build_inputs }}/"
    mode: "{{ '0755' if item == 'mariadb-config' else '0644' }}"
    directory_mode: "0755"
  loop: "{{ ['build-slurm', 'mariadb-config', slurm_build_source] + slurm_build_patches }}"

# Installed, they would remove libmysqlclient-dev, which GDAL and VTK need, and take over MySQL's my.cnf.
- name: Unpack MariaDB's headers
  ansible.builtin.include_role:
    name: packages
  vars:
    packages_names: [libmariadb-dev, libmariadb3, mariadb-common]
    packages_root: "{{ __slurm_build_inputs }}/mariadb"

# A user that exists only for this unit, with no network, and at a priority that spares running jobs.
# From Debian 13 on, systemd mounts such a user's folder noexec, and configure must run what it compiles.
- name: Compile Slurm
  ansible.builtin.command:
    argv: >-
      {{ ['systemd-run', '--unit=labslurm-build', '--wait', '--pipe', '--collect', '--quiet', '--nice=10',
          '--property=DynamicUser=yes', '--property=PrivateNetwork=yes', '--property=CacheDirectory=labslurm-build',
          '--property=RuntimeMaxSec=4h', '--property=ExecPaths=-' ~ __slurm_build_work,
          '--setenv=PREFIX=' ~ slurm_build_prefix,
          '--setenv=HAVEMYSQLCONFIG=' ~ __slurm_build_inputs ~ '/mariadb-config',
          '--setenv=JOBS=' ~ slurm_build_jobs,
          '--setenv=SOURCE=' ~ slurm_build_source | basename,
          '--setenv=PATCHES=' ~ slurm_build_patches | map('basename') | join(' '),
          '--setenv=REQUIRED=' ~ slurm_build_required_files | join(' '),
          '/bin/bash', __slurm_build_inputs ~ '/build-slurm'] + slurm_build_options }}
  changed_when: true

- name: Fetch the packed build
  ansible.builtin.fetch:
    src: "{{ __slurm_build_work }}/slurm.tar.gz"
    dest: "{{ slurm_build_result }}"
    flat: true

- name: Remove the build folders
  ansible.builtin.file:
    path: "{{ item }}"
    state: absent
  loop: ["{{ __slurm_build_inputs }}", "{{ __slurm_build_work }}", /var/cache/labslurm-build]
