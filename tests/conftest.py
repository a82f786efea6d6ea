import os

# The tests compile thousands of tiny kernels, each of which runs once. XLA's own passes stay on.
_QUICK_CODE = "--xla_backend_optimization_level=0 --xla_cpu_use_fusion_emitters=false"
os.environ.setdefault("XLA_FLAGS", _QUICK_CODE)
os.environ.setdefault("MPLBACKEND", "Agg")
