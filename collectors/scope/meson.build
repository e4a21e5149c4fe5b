scope = declare_dependency(dependencies: trie)
