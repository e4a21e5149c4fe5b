unit_tests += [
  ['io-paths', files('paths.c'), scope],
  ['io-syscalls', files('syscalls.c'), io],
  ['io-types', files('types.c'), bpf],
]
