"""Choosing the number of clusters by resampling, against references that have none."""
