"""What an explanation says. Each file turns exact results into the blocks of one topic."""
