"""The search for a posterior's modes, the mixture that is fitted to them, and the evidence. All on the free scale."""
