subdir('render')

# The tree and what stands behind it, free of FUSE.
tree = declare_dependency(
  link_with: static_library(
    'tree',
    'answer.c',
    'cache.c',
    'ctl.c',
    'formats.c',
    'log.c',
    'parse.c',
    'place.c',
    'privilege.c',
    'question.c',
    'readme.c',
    'root.c',
    'spool.c',
    'status.c',
    'store.c',
    'upload.c',
    'writer.c',
    dependencies: trie,
  ),
  dependencies: [hub, importers, render, render_export, render_speedup],
)

serve = declare_dependency(
  link_with: static_library(
    'serve',
    'serve/files.c',
    'serve/imports.c',
    'serve/jobs.c',
    'serve/names.c',
    'serve/nodes.c',
    'serve/request.c',
    'serve/server.c',
    dependencies: [trie, fuse],
  ),
  dependencies: [tree, fuse],
)

program_sources = files(
  'start/account.c',
  'start/command.c',
  'start/daemon.c',
  'start/flags.c',
  'start/fusermount.c',
  'start/main.c',
  'start/mountpoint.c',
  'start/options.c',
  'start/report.c',
  'start/service.c',
  'start/walk.c',
)
