"""Moving a matrix of any layout to and from tiles, whose vectors hold one row in each lane."""

from collections.abc import Callable, Sequence

from llvmlite import ir

from .control import Variable, loop, when
from .memory import Array
from .values import (
    F64,
    I64,
    Scalar,
    Value,
    cast,
    equal,
    kernel,
    lane,
    lane_numbers,
    minimum,
    shuffle,
    size_of,
    spread,
    vector_of,
    where,
)

_NARROW = 4  # up to this width, whole rows are loaded at once and dealt out


def fill_tile(
    tile: Array, matrix: Array, row: Value, rows_left: Value, column: Scalar, width: Value
) -> None:
    """Set tile[j, i] = matrix[row + i, column + j] for j < width and i < rows_left.

    Other lanes hold anything. `width` may be overrun to the next multiple of 4.
    """
    lanes = kernel.lanes
    piece = 16 // size_of(kernel.real)
    down, along = matrix.strides
    block = matrix.view(matrix.address(row, column), matrix.shape, matrix.strides)
    full = rows_left >= lanes
    done = Variable(0)

    with when(equal(down, 0)):
        for j in loop(0, width):
            tile[j] = spread(block[0, j])
        done.set(width)
    with when(full & equal(down, matrix.itemsize)):
        for j in loop(0, width):
            tile[j] = block.load(0, j)
        done.set(width)
    dense = full & equal(along, matrix.itemsize) & equal(down, width * matrix.itemsize)
    with when(dense & (width <= _NARROW)):
        for narrow in range(2, _NARROW + 1):
            with when(equal(width, narrow)):
                rows = cast(block.load(0, 0, lanes=narrow * lanes), kernel.real)
                for k in range(narrow):
                    tile[k] = shuffle(rows, rows, range(k, narrow * lanes, narrow))
                done.set(width)
    with when(full & equal(along, matrix.itemsize) & equal(done, 0)):
        packed = block.view(block.pointer, block.shape, (down, matrix.itemsize))
        # A last piece may run past its row's end, provided that further rows lie behind it.
        overrun = where((down > 0) & (rows_left >= lanes + piece), piece - 1, 0)
        for size, stop in ((2 * piece, width & -2 * piece), (piece, (width + overrun) & -piece)):
            for j in loop(done, stop, size):
                pieces = [cast(packed.load(i, j, lanes=size), kernel.real) for i in range(lanes)]
                for k, vector in enumerate(transpose(pieces)):
                    tile[j + k] = vector
            done.set(stop)
    for j in loop(done, width):
        for i in loop(0, minimum(rows_left, lanes)):
            tile[j, i] = block[i, j]


def transpose(pieces: list[Value]) -> list[Value]:
    """From a piece of each row to a vector for each column, by swapping ever smaller blocks."""
    size = pieces[0].lanes
    vectors = [_concatenate(pieces[first::size]) for first in range(size)]
    for step in (1 << power for power in range(size.bit_length() - 1)):
        vectors = [
            _interleave(vectors[k & ~step], vectors[k | step], step, k & step) for k in range(size)
        ]
    return vectors


def reduce_each(combine: Callable[[Value, Value], Value], vectors: list[Value]) -> Value:
    """The vector whose lane i is all the lanes of vectors[i] combined."""
    step = 1
    while len(vectors) > 1:
        pairs = zip(vectors[::2], vectors[1::2], strict=True)
        vectors = [
            combine(_interleave(a, b, step, 0), _interleave(a, b, step, step)) for a, b in pairs
        ]
        step *= 2
    return vectors[0]


def _interleave(a: Value, b: Value, size: int, skip: int) -> Value:
    """Every other block of `size` lanes, starting `skip` lanes in, from a and b in turn."""
    return shuffle(a, b, [skip + (a.lanes + i - size if i & size else i) for i in range(a.lanes)])


def _concatenate(parts: list[Value]) -> Value:
    if len(parts) == 1:
        return parts[0]
    front, back = _concatenate(parts[: len(parts) // 2]), _concatenate(parts[len(parts) // 2 :])
    return shuffle(front, back, range(2 * front.lanes))


def store_lanes(vector: Array, start: Scalar, count: Value, value: Value) -> None:
    """Set vector[start + i] = value[i] for i < count."""
    full = count >= value.lanes
    contiguous = equal(vector.strides[0], vector.itemsize)
    value = cast(value, vector.element)
    with when(full & contiguous):
        vector[start] = value
    with when(full & ~contiguous):
        for k in range(value.lanes):
            vector[start + k] = lane(value, k)
    with when(~full):
        for i in loop(0, count):
            vector[start + i] = lane(value, i)


def load_lanes(vector: Array, start: Scalar, count: Value, padding: float) -> Value:
    """vector[start + i] in lane i for i < count, and `padding` in the rest."""
    result = Variable(cast(padding, vector.element, kernel.lanes))
    full = count >= kernel.lanes
    contiguous = equal(vector.strides[0], vector.itemsize)
    with when(full & contiguous):
        result.set(vector.load(start))
    with when(full & ~contiguous):
        result.set(vector_of([vector[start + k] for k in range(kernel.lanes)]))
    with when(~full):
        for i in loop(0, minimum(count, kernel.lanes)):
            result.set(where(equal(lane_numbers(), i), vector[start + i], result))
    return Value(result.llvm)


def gather(vector: Array, indices: Value) -> Value:
    """vector[indices[i]] in lane i. Single loads are as fast as x86's own gather, or faster."""
    return vector_of([vector[cast(lane(indices, k), I64)] for k in range(indices.lanes)])


def add_at(sums: ir.Value, starts: Sequence[Value], values: Sequence[Value]) -> None:
    """Add lane i of values[k] to sums[starts[i] + k], in the float64 memory at that address."""
    flat = Array(sums, F64, [0], [8])
    done = 0
    while done < len(values):
        size = min(1 << (len(values) - done).bit_length() - 1, 4, kernel.lanes)
        for start, term in zip(starts, _by_lane(values[done : done + size]), strict=True):
            flat[start + done] = flat.load(start + done, lanes=term.lanes) + term
        done += size


def lane_by_lane(values: Sequence[Value]) -> Value:
    """One long vector with the first lane of each of 2^n values, then the second, and so on."""
    whole = _concatenate(list(values))
    lanes = values[0].lanes
    return shuffle(whole, whole, [k * lanes + i for i in range(lanes) for k in range(len(values))])


def _by_lane(values: Sequence[Value]) -> list[Value]:
    """For each lane, its entries of all the values side by side: to be added in one instruction."""
    size, lanes = len(values), range(kernel.lanes)
    if size == 1:
        return [lane(values[0], i) for i in lanes]
    squares = ([shuffle(x, x, lanes[i : i + size]) for x in values] for i in lanes[::size])
    return [row for square in squares for row in transpose(square)]
