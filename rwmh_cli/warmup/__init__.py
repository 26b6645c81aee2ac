"""The stages before sampling: starts, the pilot run, burn-in and tuning."""
