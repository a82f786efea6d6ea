"""Light cones: the gates and the wires on which a readout depends."""
