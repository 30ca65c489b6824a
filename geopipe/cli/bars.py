"""Progress, as the terminal shows it."""

import sys
from typing import Any

_SHOW_BAR_AFTER_S = 1.0


class Bars:
    """A bar with the time left appears for each step that takes long enough to need one."""

    def __init__(self) -> None:
        self._bar: Any = None

    def __call__(self, step: str, done: int, total: int) -> None:
        if self._bar is None or self._bar.desc != step or done < self._bar.n:
            from tqdm import tqdm

            self.close()
            is_terminal = sys.stderr.isatty()
            self._bar = tqdm(
                desc=step,
                total=total,
                initial=done,
                delay=_SHOW_BAR_AFTER_S if is_terminal else 5,
                mininterval=0.2 if is_terminal else 10,
                bar_format="{desc}: {percentage:3.0f}%|{bar}| {n}/{total}, {remaining} left",
            )
        self._bar.update(done - self._bar.n)
        if done == total:
            self.close()

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
