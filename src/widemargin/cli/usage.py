"""What is said of a command line that cannot be parsed."""

from typing import Any

from cyclopts import CycloptsError, CycloptsPanel, UnusedCliTokensError

from widemargin.core.errors import quoted

_QUOTES = "Put quotes round a name that has spaces."
_TAKES = {
    "explain": 'one file, or all the points in one pair of quotes: "+(2,0), -(-1,1)".',
    "fit": f"one file. Name the column to predict with --target, and the model's file with -o. "
    f"{_QUOTES}",
    "predict": f"a model and one file of data. Name the predictions' file with -o. {_QUOTES}",
    "evaluate": f"a model and one file of data. Name the true values with --target. {_QUOTES}",
    "export": f"one model. Name the new file with -o. {_QUOTES}",
}


def usage_error(error: CycloptsError) -> Any:
    command = error.command_chain[-1] if error.command_chain else ""
    if isinstance(error, UnusedCliTokensError) and error.unused_tokens and command in _TAKES:
        extra = quoted(error.unused_tokens[0])
        error = CycloptsError(msg=f"{extra} is left over: {command} takes {_TAKES[command]}")
    return CycloptsPanel(error)
