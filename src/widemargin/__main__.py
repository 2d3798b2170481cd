"""`python -m widemargin`, for where the command's folder is not on the PATH."""

from widemargin.cli import main

# A Dask worker, which starts by importing its parent's main module, must not run the command.
if __name__ == "__main__":
    main()
