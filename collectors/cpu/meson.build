cpu = declare_dependency(dependencies: trie)
