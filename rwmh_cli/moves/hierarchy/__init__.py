"""The moves that `moves: auto` builds from the factors of a model with groups."""
