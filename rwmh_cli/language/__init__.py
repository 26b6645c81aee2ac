"""The model language: its syntax, distributions, functions and parameters."""
