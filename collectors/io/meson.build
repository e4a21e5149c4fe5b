io = declare_dependency(dependencies: trie)
