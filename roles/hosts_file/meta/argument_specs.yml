---
argument_specs:
  main:
    short_description: Let every host resolve every other
    options:
      hosts_file_base64:
        description: The whole of /etc/hosts, encoded so that lines which are not ours keep their bytes.
        required: true
