"""Compiled loops of bucket elimination. They also run uncompiled, on decimals.

A bucket's table is the sum of its inputs, and is never stored. It is made a *block* at a time:
for all labels of the bucket's own node and of its last few nodes, with the others held fixed.
"""

from math import exp, log
from typing import NamedTuple

import numpy as np

from qpmaxsum._arrays import FloatArray, IntArray
from qpmaxsum._compiled import compiled

BLOCK = 1024


class Plan(NamedTuple):
    """Bucket b has the nodes `scopes[start[b]:start[b + 1]]`, in the order of elimination.

    It adds its message to `values` at `message_at[b]`. Its rows of `inputs` each give a table's
    place in `values`, and the first and the stop of its nodes in `scopes`.
    """

    label_start: IntArray
    start: IntArray
    scopes: IntArray
    message_at: IntArray
    input_start: IntArray
    inputs: IntArray


class Room(NamedTuple):
    """For each input: its `strides` along the bucket's axes, where the block is `at`, and the
    `places` of the block's entries from there."""

    strides: IntArray
    at: IntArray
    places: IntArray
    blocks: FloatArray


@compiled
def run(
    plan: Plan,
    values: FloatArray,
    marginals: FloatArray,
    room: Room,
    is_sum: bool,
    step: int,
    bucket: int,
    first_block: int,
    work: int,
) -> tuple[int, int]:
    """Send messages if `step` is 1, and hand marginals back if it is −1, for `work` entries.

    Returns the bucket and the block at which to go on.
    """
    while 0 <= bucket < len(plan.message_at):
        scope = plan.scopes[plan.start[bucket] : plan.start[bucket + 1]]
        inputs = plan.inputs[plan.input_start[bucket] : plan.input_start[bucket + 1]]
        n_fixed, n_blocks, width = _lay_out(plan, scope, inputs, room)
        size = _count(plan, scope[0]) * width
        common, block, top = room.blocks[0, :size], room.blocks[1, :size], room.blocks[2, :width]
        for entry in range(size):
            common[entry] = 0
        for number in range(first_block, n_blocks):
            if work <= 0:
                return bucket, number
            work -= size + 8 * len(inputs)
            _locate(plan, scope[:n_fixed], inputs, number, room)
            if number == first_block:
                _add_inputs(values, room, len(inputs), n_fixed, False, width, common, common)
            _add_inputs(values, room, len(inputs), n_fixed, True, width, common, block)
            _reduce(block, is_sum, top)
            at = plan.message_at[bucket] + number * width
            if step > 0:
                message = values[at : at + width]
                for entry in range(width):
                    message[entry] += top[entry]
            else:
                _hand_back(block, top, marginals[at:], is_sum, room, len(inputs), marginals)
        bucket, first_block = bucket + step, 0
    return bucket, 0


@compiled
def _count(plan: Plan, node: int) -> int:
    return plan.label_start[node + 1] - plan.label_start[node]


@compiled
def _lay_out(plan: Plan, scope: IntArray, inputs: IntArray, room: Room) -> tuple[int, int, int]:
    """Fill in strides and places. Returns the first axis of a block, how many blocks there are,
    and a block's entries for each label of the bucket's node."""
    most = min(
        BLOCK, len(room.places) // len(inputs), room.blocks.shape[1] // _count(plan, scope[0])
    )
    n_fixed, n_blocks, width = len(scope), 1, 1
    while n_fixed > 1 and width * _count(plan, scope[n_fixed - 1]) <= most:
        n_fixed, width = n_fixed - 1, width * _count(plan, scope[n_fixed - 1])
    for node in scope[1:n_fixed]:
        n_blocks *= _count(plan, node)
    for index in range(len(inputs)):
        strides, places = room.strides[index], room.places[index * width :]
        for axis in range(len(scope)):
            strides[axis], stride = 0, 1
            for slot in range(inputs[index, 2] - 1, inputs[index, 1] - 1, -1):
                if plan.scopes[slot] == scope[axis]:
                    strides[axis] = stride
                stride *= _count(plan, plan.scopes[slot])
        places[0], filled = 0, 1
        for axis in range(len(scope) - 1, n_fixed - 1, -1):
            for label in range(1, _count(plan, scope[axis])):
                further, shift = places[label * filled :], label * strides[axis]
                for entry in range(filled):
                    further[entry] = places[entry] + shift
            filled *= _count(plan, scope[axis])
    return n_fixed, n_blocks, width


@compiled
def _locate(plan: Plan, fixed: IntArray, inputs: IntArray, number: int, room: Room) -> None:
    for index in range(len(inputs)):
        room.at[index] = inputs[index, 0]
    for axis in range(len(fixed) - 1, 0, -1):
        number, label = divmod(number, _count(plan, fixed[axis]))
        for index in range(len(inputs)):
            room.at[index] += label * room.strides[index, axis]


@compiled
def _add_inputs(
    values: FloatArray,
    room: Room,
    n_inputs: int,
    n_fixed: int,
    varying: bool,
    width: int,
    before: FloatArray,
    after: FloatArray,
) -> None:
    """Add the inputs that vary from block to block, or those that do not."""
    for label in range(len(after) // width):
        row, source = after[label * width :], before[label * width :]
        # An input that is constant within the block costs one addition.
        constant = room.blocks[2]
        constant[0] = 0
        for index in range(n_inputs):
            if _varies(room.strides[index], n_fixed) != varying:
                continue
            table = values[room.at[index] + label * room.strides[index, 0] :]
            places = room.places[index * width :]
            if places[width - 1] == 0:
                constant[0] += table[0]
                continue
            for entry in range(width):
                row[entry] = source[entry] + table[np.uint64(places[entry])]
            source = row
        shift = constant[0]
        for entry in range(width):
            row[entry] = source[entry] + shift


@compiled
def _varies(strides: IntArray, n_fixed: int) -> bool:
    total = 0
    for axis in range(1, n_fixed):
        total += strides[axis]
    return total > 0


@compiled
def _reduce(block: FloatArray, is_sum: bool, top: FloatArray) -> None:
    """The maximum, or log Σ exp, over the bucket's node."""
    width = len(top)
    for entry in range(width):
        top[entry] = block[entry]
    for label in range(1, len(block) // width):
        row = block[label * width :]
        for entry in range(width):
            top[entry] = max(top[entry], row[entry])
    for entry in range(width if is_sum else 0):
        total = 0.0
        for place in range(entry, len(block), width):
            total += exp(block[place] - top[entry])
        top[entry] += log(total)


@compiled
def _hand_back(
    block: FloatArray,
    top: FloatArray,
    outside: FloatArray,
    is_sum: bool,
    room: Room,
    n_inputs: int,
    marginals: FloatArray,
) -> None:
    """Turn the block into its marginals, given its message's, and pass them on to the inputs."""
    width = len(top)
    for label in range(len(block) // width):
        row = block[label * width :]
        for entry in range(width):
            if is_sum:
                row[entry] = exp(row[entry] - top[entry]) * outside[entry]
            elif row[entry] > -np.inf:
                row[entry] = (row[entry] - top[entry]) + outside[entry]
        for index in range(n_inputs):
            table = marginals[room.at[index] + label * room.strides[index, 0] :]
            places = room.places[index * width :]
            for entry in range(width):
                old = table[places[entry]]
                table[places[entry]] = old + row[entry] if is_sum else max(old, row[entry])


@compiled
def decode(plan: Plan, values: FloatArray, stop: int, labels: IntArray, scores: FloatArray) -> None:
    """`scores` starts at zero."""
    for bucket in range(stop - 1, -1, -1):
        node = plan.scopes[plan.start[bucket]]
        own, labels[node] = scores[plan.label_start[node] : plan.label_start[node + 1]], 0
        for index in range(plan.input_start[bucket], plan.input_start[bucket + 1]):
            entry, stride = 0, 0
            for other in plan.scopes[plan.inputs[index, 1] : plan.inputs[index, 2]]:
                count = _count(plan, other)
                entry = entry * count + (labels[other] if count > 1 else 0)
                stride = stride * count + int(other == node)
            for label in range(len(own)):
                own[label] += values[plan.inputs[index, 0] + entry + label * stride]
        for label in range(len(own)):
            if own[label] > own[labels[node]]:
                labels[node] = label
