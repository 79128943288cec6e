"""What the user asked for, as typed values. `arealink.config` reads it from TOML."""
