"""Reads a closed circuit and its banks as gates, without simulating it."""
