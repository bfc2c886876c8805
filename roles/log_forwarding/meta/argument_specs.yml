---
argument_specs:
  main:
    short_description: Forward the cluster's logs to the controller
    description: A sender needs the package rsyslog. The host's own syslog and its settings are left alone.
    options:
      log_forwarding_side:
        description: What this host does. `none` takes the service away, and keeps what was received.
        choices: [sender, receiver, none]
        required: true
      log_forwarding_port:
        description: The receiver's TCP port.
        type: int
      log_forwarding_restart:
        description: Restart the service even if its settings on disk are right.
        type: bool
      log_forwarding_token:
        description: A word of letters and digits, the same on all hosts. Without a secret one, any user of a sender can add lines.
      log_forwarding_receiver:
        description: For a sender, the receiver's address.
      log_forwarding_files:
        description: For a sender, a pattern of log files by the name of their source.
        type: dict
      log_forwarding_units:
        description: For a sender, the services whose lines in the journal it sends.
        type: list
        elements: str
      log_forwarding_tags:
        description: For a sender, the other tags in the journal that it sends.
        type: list
        elements: str
      log_forwarding_senders:
        description: For the receiver, each sender's address by its name. It listens to nobody else.
        type: dict
      log_forwarding_store:
        description: For the receiver, the folder that gets a folder for each sender.
      log_forwarding_keep_days:
        description: For the receiver, the age at which those files are deleted.
        type: int
      log_forwarding_max_mb:
        description: For the receiver, the most that those files take together. Each sender has an equal share.
        type: int
      log_forwarding_address:
        description: For the receiver, the address that it listens on.
