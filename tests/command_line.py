"""Running a `widemargin` command in the tests' own process."""

from pathlib import Path

import pytest

from widemargin.cli import main


def exit_code(arguments, **files):
    """Write the files, which are text, bytes or frames, and give the command's status or error."""
    for name, content in files.items():
        text = content if isinstance(content, str | bytes) else content.to_csv(index=False)
        Path(name).write_bytes(text.encode() if isinstance(text, str) else text)
    with pytest.raises(SystemExit) as ending:
        main(arguments)
    return ending.value.code
