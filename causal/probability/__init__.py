"""Probability queries, explaining away, and counterfactuals with complex antecedents."""
