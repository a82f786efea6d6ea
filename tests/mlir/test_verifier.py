import os
import random
import re
from pathlib import Path

import pytest

from ketjit_mlir.cli import main, optimise
from ketjit_mlir.errors import IRError
from ketjit_mlir.passes import PASSES

FILES = sorted((Path(__file__).parent / "passes").glob("*.mlir"))
VALID = re.sub(r"//.*\n", "", (Path(__file__).parent / "passes" / "lower.mlir").read_text())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"PauliX"', '"PauliQ"', "unknown gate 'PauliQ'"),
        ('"PauliX"', '"CNOT"', "gives CNOT 1 wires"),
        ('"PauliX"', '"RX"', "gives RX 0 parameters"),
        ('"PauliX", wires = [1]', '"CZ", wires = [1, 1]', "repeats a wire"),
        ('"PauliX", wires = [1]', '"PauliX", wires = [2]', "wire 2, outside 0 to 1"),
        ('"PauliX", wires = [1]', '"PauliX", wires = 1', "cannot take 1"),
        ('name = "PauliX", ', "", "needs the attribute 'name'"),
        ('"PauliX"', '"Evolution"', "has words only if"),
        ('"PauliX"', '"Evolution", words = ["XZ"]', "letter for each wire"),
        ("(%5) {wires = [1]}", "(%5) {snapshot = 1, wires = [1]}", "snapshot that is not there"),
        ('gate"(%3) {name = "PauliX", wires = [1]}', 'snapshot"(%3) {number = 1}', "be inside"),
        ("{wire = 0}", "{wire = 0, colour = 1}", "no attribute 'colour'"),
        ("{wire = 0}", "{wire = 0, postselect = 2}", "postselect"),
        ("array<i64: 1, 0, 1>", "array<i64: 1, 0, 2>", "reads outside bank 1"),
        ("array<i64: 1, 0, 1>", "array<i64: 2, 0, 1>", "needs reals in bank 2"),
        ('"quantum.gate"(%3)', '"quantum.gate"(%1)', "latest state"),
        ('"quantum.gate"(%3)', '"quantum.gait"(%3)', "no op 'quantum.gait'"),
        ("scf.yield %4", "scf.yield %3", "latest state"),
        ('"quantum.probs"(%5) {wires = [1]}', '"quantum.begin_adjoint"(%5)', "has not ended"),
        ('"quantum.probs"(%5) {wires = [1]}', '"quantum.end_if"(%5)', "nothing that has begun"),
        ('"quantum.probs"(%5)', '"quantum.sample"(%5)', "needs shots"),
        ("(%5) {wires = [1]}", "(%5) {wires = [0, 1]}", "readout of 4 reals"),
        ("{banks = 2}", "{banks = 3}", "miscounts"),
        ("{banks = 2}", "{banks = 2, active = [2]}", "real banks"),
        ("@feedback}", "@nothing}", "not a circuit"),
        ("pull = true", "pull = true, order = 2", "order of 1 or 2"),
        ('"gradient.parameter_shift"', '"gradient.finite_diff"', "positive step"),
    ],
)
def test_a_fault_is_named_with_its_line(old, new, message):
    assert VALID.count(old) == 1
    with pytest.raises(IRError, match=rf"^-:\d+: .*{message}"):
        optimise(VALID.replace(old, new))


def mutate(text, rng):
    tokens = re.findall(r"[%@!]?[\w.]+|\s+|.", text)
    lines = text.splitlines(keepends=True)
    kind = rng.random()
    if kind < 0.25:
        a, b = rng.randrange(len(lines)), rng.randrange(len(lines))
        lines[a] = rng.choice(["", lines[b], lines[a] + lines[b]])
        return "".join(lines)
    # A token is replaced by one of its own sort, so that most mutants parse and reach the verifier.
    sort = rng.choice([r"\d+$", r"%", r"quantum\.|gradient\.", r"[A-Z]", r"[a-z_]+$", r"@", r"1x"])
    places = [k for k, token in enumerate(tokens) if re.match(sort, token)] or [0]
    numbers = ["-1", "0", "1", "2", "63", "64", "2147483648", "9223372036854775807"]
    choices = numbers if sort == r"\d+$" else [tokens[k] for k in places]
    tokens[rng.choice(places)] = rng.choice(choices)
    return "".join(tokens)


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_mutated_ir_is_compiled_or_refused(file):
    rng, text = random.Random(file.stem), re.sub(r"//.*\n", "", file.read_text())
    outcomes = set()
    for _ in range(int(os.environ.get("KETJIT_TEST_MUTANTS", 120))):
        try:
            assert "quantum." not in optimise(mutate(text, rng), list(PASSES))
            outcomes.add("compiled")
        except IRError:
            outcomes.add("refused")
    assert outcomes == {"compiled", "refused"}


@pytest.mark.parametrize(
    "encode",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
    ],
)
def test_files_from_other_editors_read_like_clean_ones(encode, tmp_path, capfd):
    (tmp_path / "in.mlir").write_bytes(encode(VALID))
    assert main([str(tmp_path / "in.mlir")]) == 0
    assert capfd.readouterr().out == optimise(VALID)


ALIASES = "#a0 = []\n" + "".join(f"#a{k + 1} = [#a{k}]\n" for k in range(20_000))


def test_ir_at_the_stated_depth_is_read(tmp_path, capfd):
    (tmp_path / "in.mlir").write_text("module {" * 1000 + "}" * 1000 + '// "' + "{" * 2000)
    assert main([str(tmp_path / "in.mlir"), "--pass", "lower"]) == 0
    assert capfd.readouterr().out.count("module") == 1000


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (None, ": No such file"),
        (b"", ":1: the file holds no IR"),
        (VALID[:700].encode(), r":\d+: "),
        pytest.param(b"module {" * 20_000 + b"}" * 20_000, ":1: .*1000 levels", id="regions"),
        pytest.param(b"#a = " + b"[" * 20_000 + b"]" * 20_000, ":1: .*1000 levels", id="lists"),
        pytest.param(ALIASES.encode(), ":1001: .*1000 levels", id="aliases"),
        (b"\n\n\x80\x81", ":3: the file is not UTF-8"),
        (f"module attributes {{ketjit.version = 99}} {{{VALID}}}".encode(), ":1: .*version 99"),
    ],
)
def test_a_bad_file_gets_one_message_and_a_failing_status(data, message, tmp_path, capfd):
    if data is not None:
        (tmp_path / "in.mlir").write_bytes(data)
    assert main([str(tmp_path / "in.mlir")]) == 1
    shown = capfd.readouterr()
    assert not shown.out and re.fullmatch(rf"ketjit-opt: .*in\.mlir{message}.*\n", shown.err)
