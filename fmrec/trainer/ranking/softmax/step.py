"""One step of training: a batch's gradients, by the package's formulas, and the update.

A batch is cut into *shards*, which threads work on side by side. Each shard has gradients of its
own, and they are summed in a fixed order, so the model does not depend on the number of threads.
"""

import math
from functools import partial

import numpy as np

from fmrec.arrays import Floats, Ints, Sparse
from fmrec.data.feedback import TARGET_WEIGHTS
from fmrec.solvers.simd import padded
from fmrec.solvers.threads import Task, WorkerPool, spans
from fmrec.trainer.ranking.softmax import constants, kernels, rmsprop
from fmrec.trainer.ranking.softmax.constants import AHEAD_WEIGHTS, WINDOW
from fmrec.trainer.ranking.softmax.kernels import Gradients, Rows, Terms, Vectors
from fmrec.trainer.ranking.softmax.parameters import Parameters
from fmrec.trainer.ranking.softmax.sampling import Batch, Sampler
from fmrec.trainer.ranking.training_set import TrainingSet

_AHEAD = len(AHEAD_WEIGHTS)
# (ahead, tastes): a_t in the loss.
WEIGHTS = np.outer(AHEAD_WEIGHTS / AHEAD_WEIGHTS.sum(), TARGET_WEIGHTS).astype(np.float32)


class Stepper:
    """Moves `parameters`, a batch at a time. It holds RMSprop's state and the reused buffers."""

    def __init__(
        self, data: TrainingSet, parameters: Parameters, sampler: Sampler, pool: WorkerPool
    ) -> None:
        self._data = data
        self._attributes = kernels.Attributes.of(data.item_features)
        self._parameters = parameters
        self._sampler = sampler
        self._pool = pool
        item_count = len(data.counts)
        shard_count = sampler.shard_count
        rank = parameters.rank

        values = parameters.values
        self.rate = constants.RATE * sampler.batch_size**0.5 * constants.RANK / rank
        self._corrections = (parameters.prior / sampler.negative_chances).astype(np.float32)
        self._steps_done = 0
        self._items = rmsprop.Items(
            own=values.own,
            squares=np.zeros((item_count, 2), np.float32),
            last_steps=np.zeros(item_count, np.int64),
        )
        self._shared = rmsprop.Dense(values.shared)
        self._user = rmsprop.Dense(values.user)
        self._gate_parts = [
            rmsprop.Dense(part) for part in (values.by_lag, values.by_taste, values.by_gap)
        ]

        most_in_a_block = constants.BLOCK_ROWS * (WINDOW + _AHEAD) + constants.NEGATIVES
        slot_count = min(item_count, sampler.block_count * most_in_a_block)
        self._slots = np.full(item_count, kernels.NO_SLOT, np.int32)
        self._used = np.zeros(slot_count, np.int32)
        self._E = padded(slot_count, rank)
        self._C = padded(slot_count, rank)
        self._gradients = rmsprop.ShardGradients(
            dE=padded(shard_count * slot_count, rank),
            dC=padded(shard_count * slot_count, rank),
            slot_count=slot_count,
        )
        self._columns = np.full((shard_count, item_count), kernels.NO_COLUMN, np.int16)

    def step(self, batch: Batch) -> None:
        """Take one RMSprop step down the sum of the rows' losses."""
        values = self._parameters.values
        row_count = len(batch.rows.positions)
        shard_count = self._sampler.shard_count
        rank = self._parameters.rank

        used = self._compose_items(batch)
        gates = self._parameters.gates(values)
        d_gates = np.zeros((shard_count, *gates.shape), np.float32)
        user_features = self._user_features(batch.rows)
        Q = padded(row_count, rank)
        Q += values.user[0] + user_features @ values.user[1:]
        dQ = padded(row_count, rank)

        def add_gradients(shard: int, blocks: slice) -> None:
            rows = batch.rows_of(blocks)
            self._add_gradients(
                shard=shard,
                rows=batch.rows.take(rows),
                negatives=batch.negatives[blocks],
                gates=gates,
                d_gates=d_gates[shard],
                Q=Q[rows],
                dQ=dQ[rows],
            )

        shards = enumerate(self._split(len(batch.negatives)))
        self._pool.run([partial(add_gradients, shard, blocks) for shard, blocks in shards])

        self._update(used, d_gates, user_features, dQ)
        self._slots[used] = kernels.NO_SLOT

    def _compose_items(self, batch: Batch) -> Ints:
        """Give the batch's items their slots, and fill E and C there. Returns the items by slot."""
        count = kernels.assign_slots(
            events=self._sampler.events,
            rows=batch.rows,
            window=WINDOW,
            ahead=_AHEAD,
            negatives=batch.negatives.ravel(),
            slots=self._slots,
            used=self._used,
        )
        tasks = [
            partial(
                kernels.compose,
                items=self._used[span],
                own=self._parameters.values.own,
                attributes=self._attributes,
                shared=self._parameters.values.shared,
                E=self._E[span],
                C=self._C[span],
            )
            for span in self._split(count)
        ]
        self._pool.run(tasks)
        return self._used[:count]

    def _user_features(self, rows: Rows) -> Sparse:
        """(rows, user features)."""
        features = self._data.user_features
        if features.shape[1] == 0:  # SciPy is slow to index even an empty matrix.
            return np.zeros((len(rows.positions), 0), np.float32)
        return features[self._data.users[rows.positions]]

    def _add_gradients(
        self,
        shard: int,
        rows: Rows,
        negatives: Ints,
        gates: Floats,
        d_gates: Floats,
        Q: Floats,
        dQ: Floats,
    ) -> None:
        """One shard's forward and backward pass.

        negatives: (blocks, negatives). gates and d_gates: (gaps, tastes, lags, rank).
        Q and dQ: (rows, rank). Q comes in with the user's part of each query, and dQ as zeros.
        """
        events = self._sampler.events
        prior = self._parameters.prior
        rank = self._parameters.rank
        vectors = Vectors(slots=self._slots, E=self._E, C=self._C, gates=gates.reshape(-1, rank))
        own_rows = slice(shard * len(self._E), (shard + 1) * len(self._E))
        gradients = Gradients(
            dE=self._gradients.dE[own_rows],
            dC=self._gradients.dC[own_rows],
            d_gates=d_gates.reshape(-1, rank),
        )

        terms = Terms(
            slots=np.empty((len(Q), WINDOW), np.int32), gates=np.empty((len(Q), WINDOW), np.int32)
        )
        kernels.add_histories(
            events=events, rows=rows, vectors=vectors, gate_shape=gates.shape, terms=terms, Q=Q
        )

        negative_slots = self._slots[negatives]
        negative_C = self._C[negative_slots]  # (blocks, negatives, rank)
        block_Q = Q.reshape(len(negatives), -1, rank)
        negative_terms = self._negative_terms(shard, rows, negatives, block_Q @ negative_C.mT)

        scales, target_slopes = kernels.add_targets(
            events=events,
            rows=rows,
            vectors=vectors,
            weights=WEIGHTS,
            prior=prior,
            negative_sums=negative_terms.sum(axis=2).ravel(),
            Q=Q,
            dQ=dQ,
        )

        slopes = negative_terms
        slopes *= scales.reshape(len(negatives), -1, 1)
        dQ += (slopes @ negative_C).reshape(-1, rank)
        negative_dC = (slopes.mT @ block_Q).reshape(-1, rank)
        kernels.add_rows(gradients.dC, negative_slots.ravel(), negative_dC)
        kernels.add_target_gradients(
            events=events, rows=rows, slots=self._slots, slopes=target_slopes, Q=Q, dC=gradients.dC
        )
        kernels.add_history_gradients(
            rows=rows, terms=terms, vectors=vectors, dQ=dQ, gradients=gradients
        )

    def _negative_terms(self, shard: int, rows: Rows, negatives: Ints, products: Floats) -> Floats:
        """Their terms of Z: exp(s_j) / chance_j, or 0 where j is in the row's history or targets.

        Made in place of products: (blocks, rows, negatives), which are q . C[j].
        """
        terms = products.clip(-kernels.LARGEST_EXPONENT, kernels.LARGEST_EXPONENT, out=products)
        np.exp(terms, out=terms)
        terms *= self._corrections[negatives][:, None]
        kernels.mask_seen(
            events=self._sampler.events,
            rows=rows,
            back=constants.SEEN_LIMIT,
            ahead=_AHEAD,
            negatives=negatives,
            columns=self._columns[shard],
            terms=terms,
        )
        return terms

    def _update(self, used: Ints, d_gates: Floats, user_features: Sparse, dQ: Floats) -> None:
        """Apply the gradients. used: (slots,). d_gates: (shards, gaps, tastes, lags, rank)."""
        self._steps_done += 1
        update = rmsprop.Update(
            n=self._steps_done, rate=self.rate, memory=constants.MEMORY, epsilon=constants.EPSILON
        )

        def update_gates_and_user() -> None:
            gate_update = update._replace(rate=constants.GATE_RATE_BOOST * update.rate)
            d_parts = self._parameters.gate_gradients(d_gates.sum(axis=0))
            for part, d_part in zip(self._gate_parts, d_parts, strict=True):
                part.apply(d_part, gate_update)
            d_user = np.vstack([dQ.sum(axis=0), user_features.T @ dQ])
            self._user.apply(d_user, update)

        pieces = self._split(len(used))
        d_shared = np.zeros((len(pieces), *self._shared.value.shape), np.float32)
        tasks: list[Task] = [
            partial(
                rmsprop.apply_to_items,
                items=self._items,
                used=used[span],
                first_slot=span.start,
                gradients=self._gradients,
                update=update,
                attributes=self._attributes,
                d_shared=d_shared[piece],
            )
            for piece, span in enumerate(pieces)
        ]
        self._pool.run([*tasks, update_gates_and_user])
        self._shared.apply(d_shared.sum(axis=0), update)

    def _split(self, length: int) -> list[slice]:
        """Cut range(length) into even pieces, at most one for each shard."""
        return spans(length, math.ceil(length / self._sampler.shard_count))
