render = declare_dependency(dependencies: trie)

subdir('export')
subdir('speedup')
