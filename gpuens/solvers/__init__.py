"""Clustering algorithms that members and consensus functions share."""
