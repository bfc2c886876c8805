"""Cards that several jobs share."""

from labslurm.engine.feature import Feature


class SplitCardsFeature(Feature):
    name = "split_cards"
