"""Choosing the members of an ensemble that are worth fusing."""
