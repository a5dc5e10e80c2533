"""Runs the softmax's epochs."""

import math
from itertools import islice

import numpy as np

from fmrec.model.ranking import RankingModel
from fmrec.solvers.threads import WorkerPool
from fmrec.trainer.ranking.softmax.constants import RESUMED_RATE, STRETCHES
from fmrec.trainer.ranking.softmax.parameters import Parameters, rank_for
from fmrec.trainer.ranking.softmax.sampling import Sampler
from fmrec.trainer.ranking.softmax.step import Stepper
from fmrec.trainer.ranking.training_set import TrainingSet


class Softmax:
    """A fit in progress. The caller runs as many epochs as it wants, and may look between them."""

    def __init__(
        self, data: TrainingSet, seed: int, pool: WorkerPool, start: RankingModel | None = None
    ) -> None:
        rng = np.random.default_rng(seed)
        rank = start.history.shape[1] if start else rank_for(data)
        self.parameters = Parameters(data, rank, rng)
        if start:
            self.parameters.resume(start)
        self.sampler = Sampler(data, rng)
        self.stepper = Stepper(data, self.parameters, self.sampler, pool)
        if start:
            self.stepper.rate *= RESUMED_RATE
        self._pool = pool

    def epoch(self, share: float = 1.0) -> None:
        """Train on about as many rows as there are events, or on that share of them."""
        for stretch in islice(self.sampler.epoch(), math.ceil(share * STRETCHES)):
            for batch in stretch:
                self.stepper.step(batch)
            self.parameters.decay_and_average(self._pool)

    def model(self) -> RankingModel:
        """The model so far, from the parameters' running average."""
        return self.parameters.model(self.parameters.averages)
