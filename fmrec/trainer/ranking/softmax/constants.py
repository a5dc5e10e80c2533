"""The softmax trainer's tuned constants."""

import numpy as np

# The model.
RANK = 64  # factors in a vector: a multiple of the kernels' 16 lanes
WIDE_RANK = 128  # where there are events enough to learn it, and few enough to afford it
WIDE_FROM = 100  # events an item
WIDE_UP_TO = 2_000_000  # events
WINDOW = 48  # a query holds at most this many of the latest events
LAGS = 17  # the latest 16 events have a gate each, and all older ones share the last
DISLIKE_GATE = -0.1  # a disliked event in a history counts as this times a liked one
# x by the number of events, so that a short history still outweighs popularity. From 16 on it is 1.
BOOSTS = ((16 / np.arange(17).clip(1)) ** 0.4).astype(np.float32)

# Where training starts.
INITIAL_STDEV = 0.03  # of the item vectors
FASTEST_FADE = 0.58  # the first factor's gate falls by this ratio from each lag to the next
SLOWEST_FADE = 0.99  # and the last factor's by this
OLDEST_GATE = 0.5  # the last lag serves many events, so its gate starts this much smaller
RESUMED_SHARE = 0.9  # a resumed model shrinks to this, or each retrain would overfit further

# The loss.
AHEAD_WEIGHTS = np.array([1.0, 0.5, 0.25])  # of a row's first, second and third target
PRIOR_EVENTS = 0.5  # added to each item's count, so that no prior is zero
SEEN_LIMIT = 1000  # how many events back a row looks for items to leave out of its softmax

# Negatives.
NEGATIVES = 256  # in each sample
BLOCK_ROWS = 128  # share a sample: more would make the negatives' gradients noisy
NEGATIVE_POWER = 0.75  # an item's chance of being one goes as its count to this power

# Rows.
RECENCY = 1.5  # a user's last event is drawn exp(this) times as often as the first
UNTIMED_SHARE = 0.25  # of rows hide their times, as a posted history does
SHORT_SHARE = 0.15  # of rows, all among the untimed, also keep only their last few events
LONGEST_SHORT = 8  # "few" is from 1 to this
# Neighbouring rows share most of their window, so a batch drawn in runs touches fewer items.
FEWEST_RUNS = 600_000  # runs grow only while an epoch still has this many
LONGEST_RUN = 16  # rows

# Batches.
STEPS_PER_EPOCH = 400  # sets the batch size, within the smallest and the largest
# A step pays for each item that it touches, so a large catalogue gets a row for every few items,
ITEMS_PER_ROW = 10
FEWEST_STEPS = 150  # while an epoch still has this many steps
SMALLEST_BATCH = 256
LARGEST_BATCH = 8192
SHARD_ROWS = 2048  # a large batch is cut into shards of about this, for threads to take
FEWEST_SHARDS = 2

# RMSprop.
RATE = 0.00022  # times the square root of the batch size, and less for a wider rank in proportion
RESUMED_RATE = 0.5  # a resumed model learns this many times as fast, and so settles
GATE_RATE_BOOST = 2.0  # the gates learn this many times as fast
MEMORY = 0.99  # the share of a mean square that is kept at each step
EPSILON = 1e-3  # added to the root mean square, so that tiny gradients take tiny steps

# Weight decay and averaging, which happen after each stretch of an epoch.
STRETCHES = 20  # in an epoch
SHORTEST_STRETCH = 8  # rows: tiny data is passed over several times to fill them
DECAY = 1.2  # vectors shrink by exp(-this) an epoch, where an item has `WIDE_FROM` events
DECAY_POWER = -0.25  # of the events an item: sparse data overfits sooner, and so decays faster
AVERAGING_POWER = 4  # early on, stretch n weighs in the average about as n ** (this - 1)
