"""The library on disk, and the files that objects are taught from."""
