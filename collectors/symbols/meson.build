symbols = declare_dependency(dependencies: trie)
