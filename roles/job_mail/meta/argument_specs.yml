---
argument_specs:
  main:
    short_description: Queue and send Slurm's job mail
    description: It needs the role mail_relay, and MailProg=/usr/local/libexec/labslurm/queue-mail in slurm.conf.
    options:
      job_mail_enabled:
        description: false removes the programs, and the mail that has not been sent.
        type: bool
      job_mail_restart:
        description: Restart the sender even if its files are right.
        type: bool
