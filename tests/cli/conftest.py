import pytest
from command_line import exit_code


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command in an empty folder, and gives its output and its notes or its error."""
    monkeypatch.chdir(tmp_path)

    def command(line, fails=False, **files):
        code = exit_code(line.split(), **files)
        out, err = capsys.readouterr()
        assert bool(code) == fails, code
        return f"{err}{code}" if fails else (out, err)

    return command
