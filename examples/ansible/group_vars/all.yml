---
# munge_key_base64 is missing here on purpose: keep it in a vault.
slurm_prefix: /opt/slurm/site

service_accounts_list:
  - {name: munge, uid: 991, gid: 991}
  - {name: slurm, uid: 990, gid: 990}

# By their names in Debian 12.
packages_names: [munge, libhwloc15, libnuma1, libdbus-1-3, libpmix2, libjson-c5, libyaml-0-2, logrotate]
build_packages: [gcc, libc6-dev, make, bzip2, pkg-config, libmunge-dev, libhwloc-dev, libnuma-dev, libdbus-1-dev,
                 libpmix-dev, libpam0g-dev, libjson-c-dev, libyaml-dev]

slurm_build_source: "{{ playbook_dir }}/slurm-source.tar"
slurm_build_result: "{{ playbook_dir }}/slurm-build.tar.gz"
slurm_build_prefix: "{{ slurm_prefix }}"
slurm_build_options: [--sysconfdir=/etc/slurm, --disable-debug, --disable-static, --disable-dependency-tracking, --enable-pam]
slurm_build_jobs: "{{ ansible_facts.processor_nproc }}"

slurm_install_archive: "{{ slurm_build_result }}"
slurm_install_prefix: "{{ slurm_prefix }}"

slurm_config_files:
  - {path: /etc/slurm/cgroup.conf, content: "{{ lookup('ansible.builtin.file', 'conf/cgroup.conf', rstrip=false) }}"}
  - {path: /etc/slurm/gres.conf, content: "{{ lookup('ansible.builtin.file', 'conf/gres.conf', rstrip=false) }}"}
  - {path: /etc/slurm/slurm.conf, content: "{{ lookup('ansible.builtin.file', 'conf/slurm.conf', rstrip=false) }}"}

slurmctld_prefix: "{{ slurm_prefix }}"
slurmd_prefix: "{{ slurm_prefix }}"
slurmd_node_name: "{{ inventory_hostname_short }}"
