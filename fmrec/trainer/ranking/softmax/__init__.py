"""The ranking FM for ordered events: each history predicts the next few items, by a softmax.

A training *row* is a position in a user's events. Its history is the events before it, and its
*targets* are the next few. With `*` factor by factor, the row's query and item j's score are

    q   = user[0] + attributes @ user[1:] + x sum_l gates[gap_l, taste_l, l] * E[item_l]
    s_j = log prior_j + q . C[j]

where l counts events back from the latest, and x boosts a short history. The prior is the item's
popularity. It is fixed, and the vectors learn the rest.

Loss. Target t has a weight a_t, by its taste and by how far ahead it is. With A = sum_t a_t,

    L = sum_t a_t (log Z - s_t),    Z = sum of exp(s_j) over the items not in the history

Sampling correction. Z is estimated from *negatives*: a sample that holds item j with chance_j.
Dividing by that chance keeps the estimate unbiased, and a row's cost no longer depends on the size
of the catalogue. Negatives that are targets or in the history are left out. A *block* of rows
shares one sample, so that its scores are one matrix product.

    Z ~ sum_t exp(s_t) + sum_negatives exp(s_j) / chance_j

Gradients. With slope_j = dL/ds_j, and dX for dL/dX,

    slope_t = A exp(s_t) / Z - a_t                  for a target
    slope_j = A exp(s_j) / (chance_j Z)             for a negative
    dq      = sum_j slope_j C[j]                    over targets and negatives
    dC[j]   = slope_j q

    dE[item_l]                 = x dq * gates[gap_l, taste_l, l]
    d_gates[gap_l, taste_l, l] = x dq * E[item_l]

`parameters` says how E, C and the gates are made up, `sampling` draws rows and negatives, `step`
finds a batch's gradients with the loops in `kernels`, `rmsprop` applies them, and `trainer` runs
the epochs. What was tuned is in `constants`.
"""
