---
argument_specs:
  main:
    short_description: Forward the cluster's logs to the controller with an rsyslogd of its own
    description: The package rsyslog must be installed. The host's own syslog and its settings are left alone.
    options:
      log_forwarding_side:
        description: What this host does. `none` takes the service away, and keeps what was received.
        type: str
        choices: [sender, receiver, none]
        required: true
      log_forwarding_port:
        description: The receiver's TCP port.
        type: int
        default: 6816
      log_forwarding_restart:
        description: Restart the service even if its settings on disk are right.
        type: bool
        default: false
      log_forwarding_receiver:
        description: For a sender, the receiver's address.
        type: str
        default: ""
      log_forwarding_files:
        description: For a sender, a pattern of log files by the name of their source.
        type: dict
        default: {}
      log_forwarding_units:
        description: For a sender, the services whose lines in the journal it sends.
        type: list
        elements: str
        default: []
      log_forwarding_tags:
        description: For a sender, the other tags in the journal that it sends.
        type: list
        elements: str
        default: []
      log_forwarding_senders:
        description: For the receiver, each sender's address by its name. It listens to nobody else.
        type: dict
        default: {}
      log_forwarding_store:
        description: For the receiver, the folder that gets a file for each sender and day.
        type: str
        default: /var/log/labslurm-hosts
      log_forwarding_keep_days:
        description: For the receiver, the age at which those files are deleted.
        type: int
        default: 30
