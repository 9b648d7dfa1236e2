# The first two check the whole spec, since a change to one table can break another.
# They run on every commit: pre-commit matches no pattern against a deleted file, and a seed or a
# plugin may have any name.
- id: pytest-napkin
  name: pytest --napkin-spec
  description: Check every table of a napkin spec with pytest. The first of args is the spec.
  # The hook's environment lacks whatever the project's conftest.py imports.
  entry: pytest -q --noconftest --napkin-spec
  args: [specs/spec.yaml]
  language: python
  always_run: true
  pass_filenames: false

- id: napkin-validate
  name: napkin validate
  description: Check every table of a napkin spec, without reading pytest's settings.
  entry: napkin validate
  language: python
  always_run: true
  pass_filenames: false

- id: napkin-format
  name: napkin format
  description: Lay out SQL files, changing only white space and the case of keywords.
  entry: napkin format
  language: python
  files: (?i)\.(sql|ddl)(\.(jinja|j2|mustache))?$
