"""What is built on the core, a folder each. A domain never imports another."""
