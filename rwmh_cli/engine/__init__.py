"""The chains' state, and the one compiled loop that advances it."""
