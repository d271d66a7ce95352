"""What is fitted on top of features: the linear head, neighbours and familiarity."""
