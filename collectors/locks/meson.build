locks = declare_dependency(dependencies: trie)
