"""Structural causal models: their files, their expressions and their systems."""
