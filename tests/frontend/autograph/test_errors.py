"""What AutoGraph cannot compile is refused at the user's line, which each program marks."""

import inspect
import itertools

import jax.numpy as jnp
import numpy as np
import pytest

import ketjit
from ketjit._base.collector import collector_paused


def one_branch(n):
    if n > 0:  # 'y' has a value in only one branch
        y = 1
    return y


def two_shapes(n):
    y = jnp.ones(2)
    if n > 0:  # 'y' is float64[3] in one branch and float64[2] in the other
        y = jnp.ones(3)
    return y


def no_return(n):
    if n > 0:  # the returned value is int64[] in one branch and None in the other
        return 1


def strings(n):
    return len("a" if n else "b")  # is 'a' in one branch and 'b' in the other


def appends_in_a_branch(n):
    found = []
    if n > 0:  # changes the Python object 'found'
        found.append(n)
    return found


def appends_in_a_loop(n):
    found = {"all": []}
    for i in range(n):  # changes the Python object 'found['all']'
        found["all"].append(i)
    return found


def grows(n):
    y = jnp.ones(1)
    while y.sum() < n:  # 'y' is float64[1] before an iteration and float64[2] after it
        y = jnp.append(y, 1)
    return y


def may_not_run(n):
    for i in range(n):  # 'y' is first assigned in a loop
        y = i
    return y


def draws(n):
    y = 0.0
    for _ in range(n):
        y += np.random.normal()  # would reuse one result of numpy.random
    return y


def advances(n):
    numbers = itertools.count()
    if n > 0:
        n += next(numbers)  # cannot advance a Python iterator
    return n


def raises(n):
    if n < 0:
        raise ValueError("negative")  # Use assert or ketjit.debug_assert
    return n


def array_condition(n):
    if jnp.arange(2) > n:  # an array of shape (2,)
        n += 1
    return n


def comprehension(n):
    return [i for i in range(n)]  # noqa: C416  # can only drive a for statement


def writes_to_a_closure(n):
    array = jnp.zeros(2)

    def write():
        array[0] = n  # needs a variable of this function

    write()
    return array


def recursion(n):
    return 1 if n == 0 else n * recursion(n - 1)  # cannot end a recursion


@pytest.mark.parametrize(
    "fn",
    [
        one_branch,
        two_shapes,
        no_return,
        strings,
        appends_in_a_branch,
        appends_in_a_loop,
        grows,
        may_not_run,
        draws,
        advances,
        raises,
        array_condition,
        comprehension,
        writes_to_a_closure,
        recursion,
    ],
)
def test_the_error_names_the_cause_and_the_line(fn):
    lines, first = inspect.getsourcelines(fn)
    ((number, line),) = ((k, line) for k, line in enumerate(lines, first) if "  # " in line)
    # A collection at the recursion limit would leave no stack for other tests' finalizers.
    with collector_paused(), pytest.raises(ketjit.CompileError) as error:
        ketjit.qjit(fn, autograph=True)(2)
    assert str(error.value).startswith(f"test_errors.py:{number}: ")
    assert line.rpartition("  # ")[2].strip() in str(error.value)


def test_the_users_own_exception_comes_from_its_line():
    def fn(x):
        for i in range(3):
            x += [1, 2][i]
        return x

    with pytest.raises(IndexError) as error:
        ketjit.qjit(fn, autograph=True)(1.0)
    ours = [entry for entry in error.traceback if str(entry.path) == __file__]
    assert ours[-1].lineno + 1 == fn.__code__.co_firstlineno + 2


def test_an_index_beyond_a_numpy_array_gives_nan():
    assert np.isnan(ketjit.qjit(lambda n: np.ones(2)[n], autograph=True)(2))


def test_assert_is_checked_at_run_time():
    @ketjit.qjit(autograph=True)
    def fn(n):
        assert n != 1, "not one"
        if n > 2:
            assert False, "too large"  # noqa: B011
        return n

    assert fn(2) == 2
    for n, message in (1, "not one"), (3, "too large"):
        with pytest.raises(RuntimeError, match=message):
            fn(n)


def test_a_function_without_source_says_so():
    with pytest.raises(ketjit.CompileError) as error:
        ketjit.qjit(eval("lambda x: 1 if x else 2"), autograph=True)(1)
    assert "cannot find the source" in str(error.value) + str(error.value.__cause__.__notes__)
