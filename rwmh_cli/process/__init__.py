"""How a run gets on with its process: signals, forks, warnings and the shell."""
