"""How each engine is built and started."""
