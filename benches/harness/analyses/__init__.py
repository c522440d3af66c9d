"""Program analyses that others wrote, which run from checkouts that the user names."""
