"""Solvers that fit a factorization machine to any sparse design."""
