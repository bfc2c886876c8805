---
argument_specs:
  main:
    short_description: Warn users of their disk quotas, through the relay that the role mail_relay names
    options:
      quota_mail_enabled: {type: bool, default: true, description: False removes it.}
      quota_mail_cluster: {default: cluster, description: "The cluster's name, for the subject."}
      quota_mail_folders:
        description: The folders with quotas, as this host has them mounted. No path may need quotes.
        type: list
        elements: str
        default: []
      quota_mail_restart: {type: bool, default: false, description: Whether to restart the timer even without a change.}
