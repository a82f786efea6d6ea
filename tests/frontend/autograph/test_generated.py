"""Random nests of loops, branches and jumps give what Python gives."""

import itertools
import random
import runpy

import pytest

import ketjit


class Writer:
    def __init__(self, seed):
        self.rng, self.numbers = random.Random(seed), itertools.count()

    def pick(self, *options):
        return self.rng.choice(options)

    def condition(self, names):
        test = f"{self.pick(*names)} {self.pick('<', '>', '==', '!=')} {self.pick(1, 2, 'n')}"
        return self.pick(test, test, f"not {test}", f"{test} and n > 1", f"a % 2 or {test}")

    def value(self, names):
        x, y = self.pick(*names), self.pick(*names)
        return self.pick(x, 3, f"({x} * 2 + {y}) % 7", f"({x} if {self.condition(names)} else 5)")

    def block(self, depth, names, in_loop):
        lines = [self.statement(depth, names, in_loop) for _ in range(self.rng.randint(1, 3))]
        return ["    " + line for statement in lines for line in statement]

    def statement(self, depth, names, in_loop):
        kind = self.pick("assign", "assign", "jump", *(["if", "if", "for", "while"] * bool(depth)))
        if kind == "assign":
            target = self.pick("a", "b", "d['k']")
            return [f"{target} {self.pick('=', '+=')} {self.value(names)}"]
        if kind == "jump":
            jumps = [f"return {self.value(names)}, b, d", *(["break", "continue"] * 2 * in_loop)]
            return [f"if {self.condition(names)}:", "    " + self.pick(*jumps)]
        index = f"i{next(self.numbers)}"
        head = {
            "if": [f"if {self.condition(names)}:"],
            "for": [f"for {index} in {self.pick('range(3)', 'range(n)', '[1, 2]')}:"],
            "while": [f"{index} = 0", f"while {index} < {self.pick(2, 'n')}:", f"    {index} += 1"],
        }[kind]
        inner = (names, in_loop) if kind == "if" else ([*names, index], True)
        body = self.block(depth - 1, *inner)
        otherwise = ["else:", *self.block(depth - 1, names, in_loop)]
        return head + body + self.pick([], [], otherwise)


@pytest.mark.parametrize("seed", range(12))
def test_a_random_program_gives_what_python_gives(seed, tmp_path):
    body = Writer(seed).block(2, ["a", "b", "n", "d['k']"], in_loop=False)
    lines = ["def fn(n):", "    a, b, d = 1, n, {'k': 0}", *body, "    return a, b, d"]
    (tmp_path / "program.py").write_text("\n".join(lines))
    fn = runpy.run_path(str(tmp_path / "program.py"))["fn"]
    compiled = ketjit.qjit(fn, autograph=True)
    assert [compiled(n) for n in range(5)] == [fn(n) for n in range(5)]
