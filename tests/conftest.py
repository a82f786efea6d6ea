import gc
import os
from importlib import import_module, metadata

import pytest

# The tests compile thousands of tiny kernels, each of which runs once. XLA's own passes stay on.
# `make quick` sets XLA_FLAGS to nothing, and so compiles as users do.
_QUICK_CODE = [
    "--xla_backend_optimization_level=0",
    "--xla_cpu_parallel_codegen_split_count=1",
    "--xla_llvm_disable_expensive_passes=true",
]
if metadata.version("jaxlib").startswith("0.10."):
    _QUICK_CODE.append("--xla_cpu_use_fusion_emitters=false")
os.environ.setdefault("XLA_FLAGS", " ".join(_QUICK_CODE))
os.environ.setdefault("MPLBACKEND", "Agg")


def pytest_collection_modifyitems(items):
    """Starts with the long tests, so that no worker waits for one at the end."""
    items.sort(key=lambda item: item.path.parent.name not in ("programs", "runtime"))


def pytest_collection_finish():
    """Spares the cycle collector the imported libraries, and most of its runs."""
    gc.freeze()
    gc.set_threshold(100_000, 20, 100)


@pytest.fixture(scope="module", autouse=True)
def uncompiled_pennylane(request):
    """The reference needs names that newer versions of JAX lack. tests/compat goes without them."""
    with pytest.MonkeyPatch.context() as patch:
        if request.path.parent.name != "compat":
            public, private = import_module("jax.core"), import_module("jax._src.core")
            for name in ("is_concrete", "concrete_or_error"):
                patch.setitem(vars(public), name, getattr(private, name))
        yield
