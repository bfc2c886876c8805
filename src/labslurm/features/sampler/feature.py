"""What jobs do with their cards."""

from labslurm.engine.feature import Feature


class SamplerFeature(Feature):
    name = "sampler"
