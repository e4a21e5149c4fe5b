stacks = declare_dependency(dependencies: trie)
