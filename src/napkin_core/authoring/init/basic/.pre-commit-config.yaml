# Turn these on with `pre-commit install`. They use the napkin on your PATH.
repos:
  - repo: local
    hooks:
      - id: napkin-format
        name: napkin format
        entry: napkin format
        language: system
        files: \.sql$
      - id: napkin-validate
        name: napkin validate
        entry: napkin validate
        language: system
        always_run: true
        pass_filenames: false
