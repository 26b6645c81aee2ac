"""The plan of a study, its way through the stages, and when it stops."""
