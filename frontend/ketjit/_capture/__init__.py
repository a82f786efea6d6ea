"""Reads PennyLane's queue, and collects instructions."""
