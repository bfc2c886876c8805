---
argument_specs:
  main:
    short_description: Have the controller mail a report as each month begins
    description: It needs accounting, and the role mail_relay.
    options:
      monthly_report_enabled:
        description: False takes the timer and the program away.
        type: bool
      monthly_report_settings:
        description: >-
          `cluster` has the fields of `Cluster` in onhost/report/cluster.py, `leads` an address by team, and `to` the
          addresses that get the whole report. Needed when enabled.
        type: dict
      monthly_report_restart:
        description: It has no effect, as the settings are read for each report.
        type: bool
