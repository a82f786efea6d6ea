"""AutoGraph: Python's own control flow on traced values.

`rewriting` turns a function's source into calls of the operators in `running`, which act as plain
Python on plain values. `conversion` decides which functions are rewritten.
"""

from ketjit._autograph.entry import autograph_source, convert, disable_autograph, run_autograph

__all__ = ["autograph_source", "convert", "disable_autograph", "run_autograph"]
