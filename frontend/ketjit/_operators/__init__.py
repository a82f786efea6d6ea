"""From PennyLane's operators to gates."""
