"""What one user may take of a login host."""

from labslurm.engine.feature import Feature


class LoginLimitsFeature(Feature):
    name = "login_limits"
