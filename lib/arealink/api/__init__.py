"""The Python API: `init` for a configuration, `link` or `stages` for a linkage, and `update`, `open` and `export` for a
finished one."""
