# All that containers on one network can have. That leaves out shared folders, quotas, SMT and a fast network.
access: {ssh_needs_job: true}
accounting: {enabled: true, max_gpus_per_user: 2}
directory: {type: managed}
hooks: {post_install: [{script: hook.sh}]}
idle_gpus: {warn_minutes: 60}
monitoring: {enabled: true}
nodes: {compute1: {shards: 2}}
notify: {mail: {relay: 127.0.0.1, from: cluster@lab.example, tls: none}}
power_saving: {idle_minutes: 30, method: commands, commands: {"on": "true"}}
report: {to: [dean@lab.example]}
scheduling: {default_time: 1d, max_time: 7d}
software: {modules: true, containers: true}
storage: {scratch: true}
teams: {vision: {members: [admin], owns: compute0}}
web: {enabled: true}
