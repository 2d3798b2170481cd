import os
import stat

import pytest

from widemargin.core.errors import InputError
from widemargin.files.output import check_output, write_whole, writing_whole

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs links, modes and pipes")


def test_an_interrupted_write_leaves_the_old_file_and_no_draft(tmp_path):
    path = tmp_path / "out"
    write_whole(path, "öld")

    def interrupted():
        with writing_whole(path) as stream:
            stream.write(b"new")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert path.read_bytes() == "öld".encode()
    assert list(tmp_path.iterdir()) == [path]


@posix_only
def test_a_link_and_its_private_target_stay_as_they_were(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(0o600)
    link.symlink_to(target)
    write_whole(link, b"new")
    assert link.is_symlink()
    assert target.read_bytes() == b"new"
    assert stat.S_IMODE(target.stat().st_mode) == 0o600


@posix_only
def test_a_pipe_is_written_into_and_not_replaced(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    write_whole(pipe, b"new")
    assert os.read(reader, 10) == b"new"
    os.close(reader)


def test_an_input_is_refused_under_any_name(tmp_path):
    data, alias = tmp_path / "data", tmp_path / "alias"
    data.touch()
    alias.hardlink_to(data)
    check_output(tmp_path / "other", data)
    with pytest.raises(InputError, match="also an input"):
        check_output(alias, tmp_path / "absent", data)


def test_an_output_with_nowhere_to_go(tmp_path):
    with pytest.raises(InputError, match="it is a folder"):
        check_output(tmp_path)
    with pytest.raises(InputError, match="there is no folder"):
        check_output(tmp_path / "absent" / "out")
    with pytest.raises(InputError, match="cannot write"):
        write_whole(tmp_path / "absent" / "out", "text")
