"""Loops, branches, measurements, `adjoint` and `ctrl`."""
