events = declare_dependency(dependencies: trie)
