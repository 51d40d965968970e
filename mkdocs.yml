site_name: pairstat
site_description: Statistical models for paired comparisons and rankings
theme:
  name: readthedocs
  highlightjs: false
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [scripts/manual_members.py]
            docstring_style: numpy
            docstring_options: { warn_unknown_params: false, warn_missing_types: false }
            inherited_members: true
            # The extension drops the engine's methods that stand below a mark. These few stand among the users'.
            filters: ["!^_", "!^(outcomes|largest_dim|free_pairs|warn_unless_converged)$"]
            members_order: source
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            heading_level: 3
markdown_extensions: [tables, fenced_code]
validation: { anchors: warn, omitted_files: warn, unrecognized_links: warn }
nav:
  - index.md
  - Vignettes:
      - vignettes/getting_started.md
      - vignettes/league.md
      - vignettes/leaderboard.md
      - vignettes/rock_paper_scissors.md
      - vignettes/continuum.md
      - vignettes/many_items.md
  - Manual:
      - data.md
      - formulas.md
      - random.md
      - models.md
      - inference.md
      - limits.md
      - migrating.md
  - Methods:
      - paired_methods.md
      - ranking_methods.md
      - reproduced.md
      - performance.md
  - api.md
  - contributing.md
