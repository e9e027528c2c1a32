"""CILP networks, and the models of how people select causes and learn from them."""
