"""From expressions to machine code: the graph, vectors of lanes, elementary functions and LLVM."""
