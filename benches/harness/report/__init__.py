"""Results as Markdown, JSON and SVG."""
