site_name: ketjit
docs_dir: doc
site_dir: build/site
exclude_docs: "/*.py\n__pycache__"
hooks: [doc/site_hooks.py]
theme:
  name: readthedocs
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - index.md
  - User's guide:
      - quickstart.md
      - language.md
      - operators.md
      - measurements.md
      - transforms.md
      - autograph.md
      - derivatives.md
      - training.md
      - multiobjective.md
      - simulators.md
      - chemistry.md
      - noise.md
      - dynamics.md
      - devices.md
      - targets.md
      - scaling.md
      - saving.md
      - compiler.md
      - catalyst.md
  - Reference:
      - api.md
      - gates.md
      - limits.md
      - versions.md
      - upgrading.md
      - performance.md
      - contenders.md
  - The insides:
      - architecture.md
      - design.md
      - tables.md
      - runtime.md
      - execution.md
      - simulator.md
      - contributing.md
