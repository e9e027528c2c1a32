"""The toy twin of a transformer: a logic program fitted to its behaviour under ablation."""
