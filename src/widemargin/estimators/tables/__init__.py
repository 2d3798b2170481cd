"""The work of `widemargin fit`: preparing the rows of a file, fitting them, and scoring."""
