# The cluster of hosts.ini, in Ansible's YAML format.
all:
  vars:
    ansible_user: admin
  children:
    controller:
      hosts:
        control:
          ansible_host: 192.0.2.10
    compute:
      hosts:
        compute[0:3]:
        bigmem:
          ansible_host: 192.0.2.30
          ansible_port: 2222
    # Each partition_NAME group is a partition.
    partition_big:
      hosts:
        compute[2:3]:
        bigmem:
