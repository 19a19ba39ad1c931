# The hooks run the project's own tools, so activate its environment first: see CONTRIBUTING.md.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: ruff check --fix --force-exclude
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: ruff format --force-exclude
        language: system
        types_or: [python, markdown]
      - id: mypy
        name: mypy
        entry: mypy
        language: system
        files: ^(src/|pyproject\.toml)
        pass_filenames: false
      - id: lint-imports
        name: layers of imports
        entry: lint-imports
        language: system
        files: ^(src/|pyproject\.toml)
        pass_filenames: false
