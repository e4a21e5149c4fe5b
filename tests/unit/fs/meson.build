scene = declare_dependency(
  sources: files('scene.c'),
  link_args: '-Wl,--wrap=hub_apply',
  dependencies: tree,
)

unit_tests += [['fs-no-memory', files('no_memory.c'), [scene, failing_alloc]]]
fuzzers += [['mount', files('../../fuzz/mount.c'), scene]]
