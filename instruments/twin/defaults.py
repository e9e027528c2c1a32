"""The defaults of `distil`, apart so that its help needs no slow import."""

N_GROUPS = 6
N_PROMPTS = 100
N_INTERVENTIONS = 127
"""Every combination of seven groups."""
