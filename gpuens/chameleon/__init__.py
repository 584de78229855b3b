"""Chameleon (Karypis, Han and Kumar 1999): cut a neighbour graph small, then merge the pieces."""
