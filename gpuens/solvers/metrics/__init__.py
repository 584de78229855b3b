"""Metrics other than Euclid's, each as features whose Euclidean distances order pairs alike.

So one set of kernels serves every metric, and the work stays linear in the rows.
"""
