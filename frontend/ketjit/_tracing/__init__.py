"""From PennyLane's operators and measurements to instructions."""
