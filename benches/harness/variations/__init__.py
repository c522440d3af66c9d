"""Other ways to write a workload, none of which should be much slower than its original."""
