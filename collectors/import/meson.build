importers = declare_dependency(dependencies: trie)
