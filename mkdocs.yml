site_name: wam
site_description: A Python toolkit for wide-area monitoring of power systems
strict: true
# So that the site can be opened from the disk, with no server.
use_directory_urls: false
exclude_docs: /tools/
hooks: [docs/tools/reference.py]
extra_css: [site.css]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections, toc.follow]

markdown_extensions:
  - admonition
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_section_style: list
            filters: ["!^_"]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
            show_symbol_type_toc: true

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - Simulating:
      - grid.md
      - models.md
      - simulation.md
      - engines.md
  - Measured data:
      - recordings.md
      - repairs.md
      - streams.md
      - files.md
  - Analysing:
      - predictor.md
      - predictor-methods.md
      - modes.md
      - locate.md
      - monitor.md
      - monitor-page.md
  - Acting:
      - screen.md
      - tune.md
      - controllers.md
  - Planning budgets:
      - budget.md
      - assets.md
      - benefit.md
      - risk.md
      - solvers.md
  - Automating:
      - study.md
      - sweeps.md
      - python.md
  - Evidence:
      - measurements.md
      - papers.md
  # docs/tools/reference.py generates each page under reference/.
  - Reference:
      - reference.md
      - Commands: reference/commands.md
      - wam: reference/wam.md
      - Other types: reference/other-types.md
      - wam.recording: reference/wam.recording.md
      - wam.pmu: reference/wam.pmu.md
      - wam.pmu.flagging: reference/wam.pmu.flagging.md
      - wam.pmu.c37118: reference/wam.pmu.c37118.md
      - wam.modes: reference/wam.modes.md
      - wam.grid.outages: reference/wam.grid.outages.md
  - Developing:
      - architecture.md
