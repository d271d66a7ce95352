"""From classified tiles to cover, overlays and points on a map."""
