# The analysis is of the whole project, so no file names are passed. pre-commit never shows a hook
# the files that a commit deletes, so only `always_run` catches those; `stages` then keeps the hooks
# from also running after every checkout and for every commit message.
- id: migrate-dtypes
  name: migrate-dtypes
  description: Keep hand-written low-precision floats out, and catch the traps of the native ones.
  entry: migrate-dtypes --hook
  language: python
  pass_filenames: false
  always_run: true
  stages: &stages [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: 3.2.0
- id: migrate-dtypes-fix
  name: migrate-dtypes (fix)
  description: Migrate what can be proven, and name the files to add.
  entry: migrate-dtypes --hook --write --allow-dirty
  language: python
  pass_filenames: false
  always_run: true
  stages: *stages
  minimum_pre_commit_version: 3.2.0
