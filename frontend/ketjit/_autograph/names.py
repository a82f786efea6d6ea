"""The names that rewritten code adds to a function."""

PREFIX = "ag__"
# The module of operators.
OPERATORS = PREFIX
# A jump becomes a flag, and the statements that it skips are guarded by `if not flag`.
FLAG = f"{PREFIX}flag_"
RETURNED = f"{FLAG}return"
RESULT = f"{PREFIX}result"
