"""From a file's cells to rows of numbers and their targets, to fit on or to predict for."""
