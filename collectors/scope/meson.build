scope_skeleton = custom_target(
  input: custom_target(input: 'scope.bpf.c', kwargs: bpf_object),
  output: 'scope.skel.h',
  kwargs: bpf_skeleton,
)

scope = declare_dependency(
  link_with: static_library(
    'scope',
    'identity.c',
    'process.c',
    'scope.c',
    'spec.c',
    scope_skeleton,
    dependencies: bpf,
  ),
  dependencies: bpf,
)
