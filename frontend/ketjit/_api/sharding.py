"""The option `shard_state`."""

from __future__ import annotations

from jax.sharding import AxisType, Mesh


def mesh_for_states(mesh: object) -> Mesh | None:
    """The same devices, on axes that leave the types of arrays alone."""
    if mesh is None:
        return None
    if not isinstance(mesh, Mesh):
        raise TypeError(f"qjit: shard_state takes a jax.sharding.Mesh, not {mesh!r}.")
    if mesh.empty or mesh.size.bit_count() != 1:
        raise ValueError(
            f"qjit: shard_state needs a power of two of devices, but the mesh has {mesh.size}."
        )
    return Mesh(mesh.devices, mesh.axis_names, (AxisType.Auto,) * len(mesh.axis_names))
