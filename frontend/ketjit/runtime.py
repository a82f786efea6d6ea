"""The settings of the C++ runtime, which hold for the whole process."""

from ketjit_runtime import instruction_set, release_caches, set_thread_count, thread_count

__all__ = ["instruction_set", "release_caches", "set_thread_count", "thread_count"]
