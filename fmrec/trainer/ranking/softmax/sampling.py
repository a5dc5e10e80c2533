"""Draws an epoch's training rows, and each batch's negatives."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fmrec.arrays import Floats, Ints
from fmrec.trainer.ranking.softmax import constants, kernels
from fmrec.trainer.ranking.softmax.kernels import Events, Rows
from fmrec.trainer.ranking.training_set import TrainingSet


@dataclass(frozen=True)
class Batch:
    """What one step trains on: blocks of rows, all of one length, and each block's negatives."""

    rows: Rows
    negatives: Ints  # (blocks, negatives): item numbers, distinct within a block

    def rows_of(self, blocks: slice) -> slice:
        block_rows = len(self.rows.positions) // len(self.negatives)
        return slice(blocks.start * block_rows, blocks.stop * block_rows)


class Sampler:
    """Makes every random choice of training, but for the first vectors.

    `events` is a copy of the data's, in which simultaneous events take a new order each epoch.
    row_chances: (events,), how often an epoch draws each position, on average.
    negative_chances: (items,), each item's chance of being among a block's negatives.
    """

    def __init__(self, data: TrainingSet, rng: np.random.Generator) -> None:
        event_count = len(data.items)
        self.events = Events(items=data.items.copy(), tastes=data.tastes.copy(), times=data.times)
        self.row_chances = _row_chances(data.starts)

        self.batch_size = _batch_size(event_count, len(data.counts))
        self.shard_count = max(constants.FEWEST_SHARDS, self.batch_size // constants.SHARD_ROWS)
        blocks_in_a_shard = round(self.batch_size / self.shard_count / constants.BLOCK_ROWS)
        self.block_count = self.shard_count * blocks_in_a_shard

        self.negative_count = min(constants.NEGATIVES, len(data.counts))
        sizes = (data.counts + 1.0) ** constants.NEGATIVE_POWER
        self.negative_chances = inclusion_chances(sizes, self.negative_count)

        self._data = data
        self._rng = rng

    def epoch(self) -> Iterator[Iterator[Batch]]:
        """The epoch's stretches, each as its batches."""
        uniform = self._rng.random(len(self.events.items), np.float32)
        kernels.shuffle_ties(events=self.events, tied=self._data.tied, uniform=uniform)
        by_batch = self._positions()

        # Systematic sampling: the items lie along a line in random order, each as long as its
        # chance. Points one apart, from a random start, then hit each with exactly that chance.
        order = self._rng.permutation(len(self.negative_chances)).astype(np.int32)
        boundaries = self.negative_chances[order].cumsum()[:-1]

        def batches(stretch: Ints) -> Iterator[Batch]:
            for positions in stretch:
                points = self._rng.random((len(positions), 1)) + np.arange(self.negative_count)
                negatives = order[boundaries.searchsorted(points)]
                yield Batch(self.rows(np.sort(positions, axis=None)), negatives)

        for stretch in np.array_split(by_batch, constants.STRETCHES):
            yield batches(stretch)

    def rows(self, positions: Ints) -> Rows:
        """The rows at positions: (rows,). Some are made to look like a posted history."""
        data = self._data
        users = data.users[positions]
        begin = data.starts[users]

        lots = self._rng.random(len(positions))
        short_lengths = self._rng.integers(1, constants.LONGEST_SHORT + 1, len(positions))
        longest = np.where(lots < constants.SHORT_SHARE, short_lengths, constants.WINDOW)
        lengths = np.minimum(positions - begin, longest)
        has_times = len(data.times) > 0
        return Rows(
            positions=positions,
            begin=begin,
            end=data.starts[users + 1],
            lengths=lengths,
            x=constants.BOOSTS.take(lengths, mode="clip"),
            timed=(lots >= constants.UNTIMED_SHARE) & has_times,
        )

    def _positions(self) -> Ints:
        """(batches, blocks, rows): an epoch's positions, in shuffled runs of neighbours."""
        event_count = len(self.row_chances)
        # Rounded at random, so that a position's mean number of repeats is its chance.
        repeats = (self.row_chances + self._rng.random(event_count, np.float32)).astype(np.int8)
        positions = np.repeat(np.arange(event_count), repeats)
        if len(positions) == 0:
            positions = np.arange(event_count)

        row_count = max(len(positions), constants.STRETCHES * constants.SHORTEST_STRETCH)
        run_length = min(max(event_count // constants.FEWEST_RUNS, 1), constants.LONGEST_RUN)
        runs = self._rng.permutation(np.resize(positions, (row_count // run_length, run_length)))
        most_in_a_batch = self.block_count * constants.BLOCK_ROWS
        batch_count = math.ceil(row_count / most_in_a_batch)
        if batch_count < 2 * constants.STRETCHES:  # Tiny data needs steps: round each stretch up.
            batch_count = constants.STRETCHES * math.ceil(batch_count / constants.STRETCHES)
        block_rows = round(row_count / batch_count / self.block_count)
        return np.resize(runs, (batch_count, self.block_count, block_rows))


def inclusion_chances(sizes: Floats, sample: int) -> Floats:
    """min(1, scale * sizes), with the scale that makes them add up to `sample`. sizes: (items,)."""
    ascending = np.sort(sizes)
    largest = ascending[::-1][:sample]
    # If the k largest are certain, the others share sample - k between them.
    size_of_others = ascending.cumsum()[::-1][:sample]
    scales = (sample - np.arange(sample)) / size_of_others
    # Take the smallest k that leaves none of the others above 1.
    certain = np.argmax(scales * largest <= 1 + 1e-9)
    chances: Floats = np.minimum(1, scales[certain] * sizes)
    return chances


def _batch_size(event_count: int, item_count: int) -> int:
    for_the_items = item_count // constants.ITEMS_PER_ROW
    rows = max(event_count // constants.STEPS_PER_EPOCH, for_the_items)
    rows = min(rows, event_count // constants.FEWEST_STEPS)
    return min(max(rows, constants.SMALLEST_BATCH), constants.LARGEST_BATCH)


def _row_chances(starts: Ints) -> Floats:
    """(events,), with a mean of 1: exp(-RECENCY * the share of the user's events still to come)."""
    lengths = np.diff(starts)
    event_count = int(starts[-1])
    to_come = (np.repeat(starts[1:], lengths) - np.arange(event_count)).astype(np.float32)
    user_lengths = np.repeat(lengths, lengths).astype(np.float32)
    chances: Floats = np.exp(-constants.RECENCY * to_come / user_lengths)
    chances *= event_count / chances.sum(dtype=float)
    return chances
