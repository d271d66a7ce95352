"""Long recordings: their readers, their labels, and the windows that are cut from them."""
