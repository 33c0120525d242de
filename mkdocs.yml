site_name: LISA noise validation harness
site_dir: reports/site
strict: true  # a broken link, or a page left out of the navigation, fails the build
use_directory_urls: false  # so that the site also opens from disk
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
hooks: [docs/hooks.py]
exclude_docs: |
  /hooks.py
  __pycache__/
theme:
  name: readthedocs
  highlightjs: false  # fetch nothing
markdown_extensions:
  - tables
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences
  - toc: {permalink: true}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_options: {warn_missing_types: false}
            filters: ["!^_"]
            inherited_members: true
            members_order: source
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            separate_signature: true
