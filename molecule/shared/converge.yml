---
- name: Converge
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Install the cluster
      ansible.builtin.shell: labslurm install --inventory "$(labslurm sandbox inventory)"
      changed_when: true
