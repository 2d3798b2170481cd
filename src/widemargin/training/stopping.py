"""Saying which of the user's limits stopped a fit, for the kernel and the linear models alike."""


def limit_reached(
    out_of_time: bool, max_time: float | None, max_iter: int, steps: int
) -> str | None:
    """The cause and the cure, or None if no limit was reached."""
    if out_of_time:
        return f"It stopped at max_time={max_time:g} s. Allow it more time."
    if 0 <= max_iter <= steps:
        return f"It stopped at max_iter={max_iter} steps. Raise that, or set it to -1."
    return None
