"""Programs that tempt an engine into far more work than their answers need, and their data."""
