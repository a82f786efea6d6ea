"""The ops of the `quantum` and `gradient` dialects, one class for each."""

from jaxlib.mlir._mlir_libs import _mlir

# For each op of a dialect without a module, MLIR's bindings try to import one again, which takes
# a hundred times as long as the rest of a visit.
_mlir.globals.append_dialect_search_prefix(__name__)
