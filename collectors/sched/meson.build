sched = declare_dependency(dependencies: trie)
