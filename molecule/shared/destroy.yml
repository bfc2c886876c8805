---
- name: Destroy
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Remove the sandbox
      ansible.builtin.command: labslurm sandbox down
      changed_when: true
