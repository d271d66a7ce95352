"""Records in; a summary, or one self-contained HTML file, out."""
