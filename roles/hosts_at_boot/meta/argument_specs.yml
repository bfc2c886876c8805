---
argument_specs:
  main:
    short_description: Put the cluster's names back in /etc/hosts at each boot, after cloud-init has rewritten it
    options:
      hosts_at_boot_block:
        description: The cluster's lines of /etc/hosts, from the BEGIN line to the END line.
        required: true
