from pathlib import Path

import pytest

from widemargin.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command in an empty folder, and gives its output and its notes or its error."""
    monkeypatch.chdir(tmp_path)

    def command(line, fails=False, **files):
        for name, content in files.items():
            text = content if isinstance(content, str | bytes) else content.to_csv(index=False)
            Path(name).write_bytes(text.encode() if isinstance(text, str) else text)
        with pytest.raises(SystemExit) as ending:
            main(line.split())
        out, err = capsys.readouterr()
        assert bool(ending.value.code) == fails, ending.value.code
        return f"{err}{ending.value.code}" if fails else (out, err)

    return command
