"""Starting a wiki and adding to it: `init`, `new`, `schema` and `import`."""
