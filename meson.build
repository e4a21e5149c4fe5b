project(
  'iorfs',
  'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: ['c_std=gnu11', 'buildtype=debugoptimized', 'warning_level=2'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DIORFS_VERSION="@0@"'.format(meson.project_version()),
  cc.get_supported_arguments(
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wmissing-prototypes',
    '-Wformat=2',
    '-Wundef',
    '-Wvla',
    '-Wno-missing-field-initializers',
    '-fstack-protector-strong',
  ),
  language: 'c',
)

top = include_directories('.')
threads = dependency('threads')
libm = cc.find_library('m')
xxhash = dependency('libxxhash')
zlib = dependency('zlib')
zstd = dependency('libzstd')
libelf = dependency('libelf')
libdw = dependency('libdw')
libbpf = dependency('libbpf', version: '>= 1.1')
fuse = dependency('fuse3', version: '>= 3.12')

# Each folder is a static library that names only those before it: includes point one way.
subdir('base')
subdir('trie')
subdir('collectors')
subdir('fs')
iorfs = executable('iorfs', program_sources, dependencies: serve, install: true)
subdir('man')
subdir('packaging')
subdir('tests')
