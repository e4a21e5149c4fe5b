# Free of BPF, for recordings too.
futex_kinds = declare_dependency(
  link_with: static_library('futex-kinds', 'futex.c', dependencies: trie),
  dependencies: trie,
)

stacks = declare_dependency(
  link_with: static_library('stacks', 'stacks.c', dependencies: [events, symbols]),
  dependencies: [events, symbols, futex_kinds],
)
