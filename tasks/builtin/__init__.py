"""The built-in tasks, one to a module, found by the module's name.

A module has a docstring that describes the task, its default `OUTCOME`, and `draw(rng)`, which
gives one random `Prompt`. Draws are kept when their answers and foils are one token each. A module
replaces that rule with `fit(prompt, tokenizer)`, which gives a prompt or raises `UnusableError`.
"""
