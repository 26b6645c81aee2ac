"""Users' files: the data of a model, and the draws of another sampler."""
