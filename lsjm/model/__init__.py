"""Families, geometries, likelihoods and the pair-sum kernel. Everything here is pure."""
