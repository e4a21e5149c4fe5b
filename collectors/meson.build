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

subdir('io')
subdir('cpu')
subdir('sched')
subdir('locks')

hub = declare_dependency(
  link_with: static_library(
    'hub',
    'hub.c',
    'hub_apply.c',
    'runner.c',
    'settings.c',
    dependencies: trie,
  ),
  dependencies: [trie, scope, io, cpu, sched, locks],
)
