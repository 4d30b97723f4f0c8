"""`python -m src.demo`: the checkout's spelling of `losslab demo`."""

from losslab.cli.main import main

if __name__ == "__main__":
    main("demo")
