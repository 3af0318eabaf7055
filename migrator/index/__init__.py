"""Modules, imports, scopes and forward type inference, resolved on demand."""
