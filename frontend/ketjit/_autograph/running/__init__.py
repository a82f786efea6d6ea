"""The operators that rewritten code calls."""

from ketjit._autograph.conversion import converted
from ketjit._autograph.running.branches import and_, choose, if_, not_, or_
from ketjit._autograph.running.calls import callee
from ketjit._autograph.running.guards import binary, contains, handling, holds, raising, text
from ketjit._autograph.running.indexing import (
    attribute,
    get_item,
    key,
    set_item,
    update,
    update_item,
)
from ketjit._autograph.running.iterables import over
from ketjit._autograph.running.loops import for_, while_
from ketjit._autograph.running.values import Variables, load, truth

__all__ = [
    "Variables",
    "and_",
    "attribute",
    "binary",
    "callee",
    "choose",
    "contains",
    "converted",
    "for_",
    "get_item",
    "handling",
    "holds",
    "if_",
    "key",
    "load",
    "not_",
    "or_",
    "over",
    "raising",
    "set_item",
    "text",
    "truth",
    "update",
    "update_item",
    "while_",
]
