"""The `sortal` command. Its modules import the rest only once a command runs."""
