# The tools come from .venv, so a commit is checked by the same versions as `make lint`.
repos:
  - repo: local
    hooks:
      - id: lint
        name: ruff and mypy
        entry: make lint
        language: system
        types: [python]
        pass_filenames: false
