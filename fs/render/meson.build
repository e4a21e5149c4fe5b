render = declare_dependency(
  link_with: static_library(
    'render',
    'children.c',
    'collapsed.c',
    'markup.c',
    'order.c',
    'rows.c',
    'tsv.c',
    'value.c',
    dependencies: trie,
  ),
  dependencies: trie,
)

subdir('export')
subdir('speedup')
