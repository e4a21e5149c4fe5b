trie = declare_dependency(dependencies: base)
