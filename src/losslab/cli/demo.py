"""`demo`: a page on which to draw for a run."""

from collections.abc import Sequence
from contextlib import suppress

from losslab import terminal
from losslab.config.arguments import CommandLine
from losslab.config.compose import to_path


def main(arguments: Sequence[str]) -> int:
    line = CommandLine.read("demo", arguments)
    settings = line.settings("run")

    from losslab.demo.answers import DemoModels
    from losslab.demo.server import Server

    models = DemoModels.of(to_path(settings["run"]), line.config_dir)
    with Server(models, settings["port"] or 0) as server, suppress(KeyboardInterrupt):
        terminal.say(f"Models: {'; '.join(models.runs)}")
        terminal.say(f"Open {server.url} in a browser on this computer. Ctrl-C stops the server.", "bold")
        server.serve_forever()
    return 0
