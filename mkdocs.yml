site_name: xi-widgets
site_description: Review a model in a notebook, from its features to its failures.

theme:
  font: false
  features: [content.code.copy, navigation.sections]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

nav:
  - Start: index.md
  - Guide:
      - guide/review.md
      - guide/leaks.md
      - guide/fairness.md
      - guide/drift.md
      - guide/features.md
      - guide/row.md
  - Reference:
      - explorer.md
      - magic.md
      - inputs.md
      - findings.md
      - sharing.md
      - hosts.md
      - dask.md
      - api.md
  - Background:
      - method.md
      - validation.md
      - benchmarks.md
      - alternatives.md
      - architecture.md

markdown_extensions:
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            heading_level: 3
            members_order: source
            separate_signature: true
            show_root_full_path: false
            show_root_heading: true
            show_source: false

validation:
  omitted_files: warn
  anchors: warn
