stacks = declare_dependency(
  link_with: static_library('stacks', 'stacks.c', dependencies: [events, symbols]),
  dependencies: [events, symbols, futex_kinds],
)
