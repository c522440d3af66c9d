"""The sets of runs that the command offers. Each turns a session into a report."""
