"""The method: Arrow and NumPy in, Arrow and NumPy out. No files, no Spark, no printing."""
