# The analysis is of the whole project, so no file names are passed. pre-commit has no type for
# Mojo, so a pattern says which commits need a run.
- id: migrate-dtypes
  name: migrate-dtypes
  description: Keep hand-written low-precision floats out, and catch the traps of the native ones.
  entry: migrate-dtypes --check
  language: python
  pass_filenames: false
  files: &files '\.(mojo|🔥|cu|cuh)$|(^|/)(\.github/workflows/[^/]+\.ya?ml|[^/]*\.gitlab-ci\.ya?ml|(pixi|mojoproject|pyproject|migrate-dtypes)\.toml|(pixi|uv)\.lock)$'
- id: migrate-dtypes-fix
  name: migrate-dtypes (fix)
  description: Migrate what can be proven, and name the files to add.
  entry: migrate-dtypes --check --write --allow-dirty
  language: python
  pass_filenames: false
  files: *files
