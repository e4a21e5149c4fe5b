perf = declare_dependency(dependencies: trie)
