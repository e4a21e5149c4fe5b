# Free of BPF and FUSE.
subdir('symbols')
futex_kinds = declare_dependency(
  link_with: static_library('futex-kinds', 'stacks/futex.c', dependencies: trie),
  dependencies: trie,
)
subdir('perf')
subdir('import')

# What the live collectors share.
subdir('bpf')
subdir('scope')
subdir('events')
subdir('stacks')

# Each adds itself to these two.
live_collectors = []
outline_sources = files('outline.c')
subdir('io')
subdir('cpu')
subdir('sched')
subdir('locks')

# Free of BPF, for the renderers.
outlines = declare_dependency(
  link_with: static_library('outlines', outline_sources, dependencies: trie),
  dependencies: trie,
)

hub = declare_dependency(
  link_with: static_library(
    'hub',
    'hub.c',
    'hub_apply.c',
    'runner.c',
    'settings.c',
    dependencies: trie,
  ),
  dependencies: [trie, scope, live_collectors],
)
