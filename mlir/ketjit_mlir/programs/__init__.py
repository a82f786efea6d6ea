"""The instructions after a bind as a tree of plain objects, which outlives its module."""
