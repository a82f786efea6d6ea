"""A converted function gives what Python gives on plain values, though its arguments are traced."""

import dataclasses
import functools
import itertools
import math
import types

import jax.numpy as jnp
import numpy as np
import pytest

import ketjit
from frontend.derivatives.trees import assert_same

TABLE = np.array([0.5, -1.5, 2.5, 3.5, -4.5])
PROGRAMS = []


def program(fn):
    PROGRAMS.append(fn)
    return fn


@program
def branches(n, x):
    if n > 3:
        y, z = 1, x
    elif n == 0:
        y, z = x, 2
    else:
        y = z = -x
    return y + 10 * z


@program
def early_returns(n, x):
    if n > 0:
        if x > 0:
            return {"a": x, "b": 1}
        x = x * 3
    if n == 0:
        return {"a": 0, "b": 2.5}
    return {"a": x + 1, "b": n}


@program
def logic(n, x):
    inside = 0 < n <= 3 and not x > 1
    return inside, n or x, n and x, (x if n > 1 or (x < 0 and [1]) else n), 1 < n + 1 < 2 * n != 6


@program
def traced_ranges(n, x):
    total = 0
    for i in range(n):
        for j in range(n, i, -2):
            total += x * j - i
    for k, i in enumerate(reversed(range(1, n)), start=2):
        total *= 1 + k / i
    return total


@program
def break_continue_else(n, x):
    total = 0.0
    for i in range(6):
        if i == n:
            break
        if i % 2:
            continue
        step = x * i
        if step > 2:
            continue
        total += step
    else:
        total = -total
    return total, i


@program
def assigned_only_where_no_jump_skips_it(n, x):
    total = 0.0
    for i in range(n):
        if i > 0:
            if x < 0:
                continue
            y = x
        else:
            y = 1.0
        total += y
    return total


@program
def return_from_nested_loops(n, x):
    for i in range(n):
        for value in TABLE:
            if value * x > 2 + i:
                return value, i
    return 0.0, -1


@program
def endless_while(n, x):
    while True:
        n += 1
        if n * x * x > 5:
            return n


@program
def collatz(n, x):
    n, steps = n + 1, 0
    while n != 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    return steps


@program
def assignment_in_a_test(n, x):
    while (rest := n - 2) > 0:
        n, x = rest, x * rest
    return x, rest


@program
def zips(n, x):
    total = 0.0
    for i, (a, b) in enumerate(zip(TABLE, range(n))):
        total += a * b + i + TABLE[i]
    for name, value in zip("abc", TABLE * x):
        total += value * ord(name)
    return total


@program
def item_assignment(n, x):
    grid, store = np.zeros((2, 6)), {"sums": np.ones(2)}
    for i in range(n):
        grid[0, i] = x
        grid[1][i] += i
        store["sums"][i % 2] *= 2
    grid[:, 1:3] -= 1
    grid[0, 0], grid[1, n] = grid[1, n], grid[0, 0]
    if x > 0:
        grid += 1
    return grid, store


@program
def attributes_and_items_are_state(n, x):
    box, counts = types.SimpleNamespace(total=0.0), [0, 0]
    alias = counts

    def note(value):
        box.total += value

    for i in range(n):
        if i % 2:
            counts[1] += 1
            note(x)
        else:
            counts[0] += 2
    return box.total, alias


@program
def nonlocal_in_a_helper(n, x):
    calls = 0

    def count():
        nonlocal calls
        calls += 1

    for _ in range(4):
        count()
    if n > 1:
        count()
    return calls


@program
def closures_see_later_assignments(n, x):
    y = 0.0
    read = lambda: y  # noqa: E731
    if n > 1:
        y = x
    return read()


@program
def lists_grow_once_for_each_iteration(n, x):
    found, names, seen = [], {}, set()
    push = found.append
    for i in range(3):
        push(x * i)
    for i in range(3):
        names[f"item {i}"] = [1.5, 2, x][i]
    for _ in range(3):
        seen.add(len(seen))
    return found, names, len(seen)


@program
def numpy_arrays_are_changed_in_place(n, x):
    def fill(array):
        for i in range(3):
            array[i] = i + 1

    array, other = np.zeros(3), np.zeros(2)
    fill(array)
    for _ in range(3):
        np.add(other, 1, out=other)
    return array * x, other


@program
def iterators_and_generators_advance(n, x):
    numbers, rng, total = itertools.count(3), np.random.default_rng(1), 0.0
    for _ in range(3):
        total += next(numbers)
    for _ in range(3):
        total += rng.normal() * x
    for _ in range(3):
        total += np.sum(np.copy(rng.permuted(TABLE))[:2])
    return total


@program
def the_index_acts_as_a_python_int(n, x):
    a = b = c = d = 0
    for i in range(4):
        a += 2**-i
    for i in range(4):
        b += isinstance(i, int)
    for i in range(4):
        c += len(str(i))
    for i in range(4):
        try:
            d += math.factorial(i)
        except TypeError:
            d -= 1
    return a, b, c, d


@program
def integers_and_bools_act_as_pythons(n, x):
    count, product = 0, 1
    for i in range(4):
        count += (i > 0) + (i > 1)
    for i in range(1, 25):
        product *= i
    return count, product / 1e23, max(x, 0.5, -n), min([n, 2]), n in (1, 3), 3 not in [n]


@program
def dicts_keep_their_order(n, x):
    values = {"z": x, "a": 2.0}
    for _ in range(n):
        values = {name: value + k for k, (name, value) in enumerate(values.items())}
    return list(values.values())


@program
def rows_are_views(n, x):
    grid = np.zeros((2, 2))
    for row in grid:
        row[0] = 1
    for i in range(2):
        row = grid[i]
        row += 2
    return grid * x


@program
def types_settle_after_an_iteration(n, x):
    best, total = None, 0
    for value in TABLE:
        total = total + value * jnp.ones(2)
        if best is None or value * x > best:
            best = value * x
        last = value
    return best, total, last


@program
def a_loop_computes_a_shape(n, x):
    size = 0
    for i in range(4):
        size += i
    return jnp.ones(size) * x


@program
def a_traced_break_from_a_python_loop(n, x):
    for name in ["a", "bb", "ccc"]:
        x += len(name)
        if len(name) >= n:
            break
    return x


@program
def unsupported_statements_stay_python(n, x):
    def evens():
        for i in range(4):
            if i % 2 == 0:
                yield i

    def kind(value):
        match value:
            case 0:
                return x if x > 0 else -x
        return 2.0

    return [kind(i) for i in evens()]


class Base:
    def clip(self, x):
        if x < 0:
            return 0.0
        return x


@dataclasses.dataclass
class Model(Base):
    scale: float

    def __post_init__(self):
        self.__offset = 1.0

    def clip(self, x):
        if x > 1:
            x = super().clip(1.0) + self.__offset
        return super().clip(x)

    def __call__(self, x):
        return self.scale * self.clip(x)


def doubled(fn):
    @functools.wraps(fn)
    def wrapper(*args):
        return 2 * fn(*args)

    return wrapper


@doubled
def magnitude(x):
    result: float = x
    if x < 0:
        result: float = -x
    return result


SIGN, STEP = (lambda x: 1 if x > 0 else -1), (lambda x: 1 if x > 1 else 0)


@program
def helpers_of_every_kind(n, x):
    return Model(3.0)(x), functools.partial(magnitude, x)(), list(map(SIGN, [x])), STEP(x)


@pytest.mark.parametrize("fn", PROGRAMS, ids=lambda fn: fn.__name__)
def test_a_program_gives_what_python_gives(fn):
    compiled = ketjit.qjit(fn, autograph=True)
    for args in (0, 0.7), (1, -0.4), (3, 0.9), (4, -1.3), (5, 1.6):
        assert_same(compiled(*args), fn(*args))
    assert_same(ketjit.run_autograph(fn)(3, 0.9), fn(3, 0.9))
