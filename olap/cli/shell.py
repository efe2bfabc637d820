"""The interactive shell: read a statement of one line or several, run it, and show its time."""

import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

import olap
from olap.cli.completion import Names
from olap.cli.output import FORMATS
from olap.cli.scripts import Scripts
from olap.dialects import Dialect
from olap.sql.lexer import tokenize

_HELP = f"""\
A statement ends with ; and may take several lines. Tab completes, Up and
Ctrl-R search the history, Ctrl-C stops a statement, and Ctrl-D leaves.

.format NAME   Show results as {", ".join(FORMATS)}
.read FILE     Run the statements of a file
.tables        List the tables and views
.timer on|off  Show how long each statement takes
.quit          Leave"""


class Shell:
    def __init__(self, scripts: Scripts) -> None:
        self._scripts = scripts
        self._shows_time = True

    def run(self) -> None:
        print(f"olap {olap.__version__}. End a statement with ; and type .help for help.")
        session: PromptSession[str] = PromptSession(
            history=_history(),
            multiline=True,
            prompt_continuation="  ... ",
            complete_while_typing=False,
            key_bindings=_enter_runs(lambda text: is_complete(text, self._scripts.dialect)),
        )
        while True:
            try:
                prompt = "olap* " if self._scripts.in_transaction else "olap> "
                text = session.prompt(prompt, completer=Names(self._scripts.connection))
                self._carry_out(text.strip())
            except EOFError:
                return
            except KeyboardInterrupt:
                continue
            except (olap.Error, olap.Warning, OSError) as error:
                print(f"{type(error).__name__}: {error}", file=sys.stderr)

    def _carry_out(self, text: str) -> None:
        if text.startswith("."):
            name, _, argument = text.removesuffix(";").partition(" ")
            self._command(name, argument.strip())
        elif text:
            start = time.perf_counter()
            self._scripts.run(text)
            if self._shows_time:
                print(f"({time.perf_counter() - start:.3f} s)", file=sys.stderr)

    def _command(self, name: str, argument: str) -> None:
        match name, argument:
            case ".quit" | ".exit", "":
                raise EOFError
            case ".tables", "":
                self._scripts.run("SHOW TABLES")
            case ".timer", "on" | "off":
                self._shows_time = argument == "on"
            case ".format", _ if argument in FORMATS:
                self._scripts.format = argument
            case ".read", _ if argument:
                self._scripts.run_file(Path(argument).expanduser())
            case _:
                print(_HELP)


def is_complete(text: str, dialect: Dialect) -> bool:
    """Whether Enter runs the text. A semicolon inside quotes or a comment ends nothing."""
    if text.lstrip().startswith(".") or not text.strip():
        return True
    try:
        return [token.key for token in tokenize(text, dialect)][-2:-1] == [";"]
    except olap.ProgrammingError as error:
        return "never closed" not in str(error)


def _enter_runs(is_whole: Callable[[str], bool]) -> KeyBindings:
    keys = KeyBindings()

    @keys.add("enter")
    def enter(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if buffer.complete_state and buffer.complete_state.current_completion:
            buffer.complete_state = None  # takes the completion
        elif is_whole(buffer.text):
            buffer.validate_and_handle()
        else:
            buffer.insert_text("\n")

    return keys


def _history() -> History:
    """Statements may hold keys, so only the user can read the file."""
    folder = Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state").expanduser() / "olap"
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        os.close(os.open(folder / "history", os.O_CREAT | os.O_APPEND | os.O_WRONLY, 0o600))
        return FileHistory(folder / "history")
    return InMemoryHistory()
