"""Jobs whose strings and records outweigh their rows."""
