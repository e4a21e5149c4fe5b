bpf = declare_dependency(dependencies: trie)
