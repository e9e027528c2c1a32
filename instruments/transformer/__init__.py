"""A transformer on one prompt, as a causal system."""
