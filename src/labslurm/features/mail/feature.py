"""The controller's way to the mail relay, and job mail."""

from labslurm.engine.feature import Feature


class MailFeature(Feature):
    name = "mail"
