"""A reader per layout, each ending in one Dataset; and decoding."""
