"""The entry point of every command."""

import gc
import io
import os
import sys
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from losslab import __version__, interrupts, terminal
from losslab.errors import LosslabError, explain, suggest

COMMANDS = {
    "train": "train a classifier, or with -m a sweep",
    "eval": "score a run again and draw its figures",
    "predict": "predict the classes of pictures or a table's rows",
    "report": "rebuild a sweep's comparison",
    "export": "write a run as an ONNX file",
    "demo": "serve a page on which to draw a digit for a run",
}


def main(command: str | None = None) -> NoReturn:
    # torch and Lightning make a million objects that live to the end. Looking for garbage among
    # them takes a fifth of the start-up, and another second at exit.
    gc.set_threshold(200_000, 20, 100)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for what Hydra prints
    arguments = sys.argv[1:]
    if command:
        terminal.program = "python -m src."
    else:
        sys.path.append(str(Path.cwd()))  # as under `python -m`, for the user's own classes
    try:
        code = _dispatch(command or (arguments.pop(0) if arguments else "--help"), arguments)
    except BrokenPipeError:
        code = 1
    except (LosslabError, OSError) as error:
        if os.environ.get("HYDRA_FULL_ERROR") == "1":
            raise
        terminal.complain(f"error: {explain(error)}")
        code = 1
    except KeyboardInterrupt:
        code = 130
    except interrupts.Interrupted as stop:
        code = int(stop.code or 1)
    gc.freeze()
    sys.exit(code)


def _dispatch(command: str, arguments: list[str]) -> int:
    if "--version" in (command, *arguments):
        terminal.say(f"losslab {__version__}")
    elif command in COMMANDS:
        return import_module(f"losslab.cli.{command}").main(arguments)
    elif command in ("-h", "--help"):
        terminal.say("usage: losslab COMMAND [key=value ...]   (losslab COMMAND --help lists the keys)\n")
        terminal.table(["command", "does"], COMMANDS.items())
    else:
        raise LosslabError(f"Unknown command '{command}'. {suggest(command, COMMANDS)}")
    return 0
