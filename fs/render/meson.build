render_assets = custom_target(
  'render-assets',
  input: ['theme.css', 'flame.css', 'flame.js', 'picture.js', 'page.css', 'page.js'],
  output: 'assets.c',
  command: [find_program('embed.sh'), '@INPUT@'],
  capture: true,
)

render = declare_dependency(
  link_with: static_library(
    'render',
    'children.c',
    'collapsed.c',
    'flame.c',
    'grid.c',
    'markup.c',
    'order.c',
    'palette.c',
    'ranking.c',
    'report/abridge.c',
    'report/chapter.c',
    'report/page.c',
    'report/panel.c',
    'report/summary.c',
    'svg.c',
    'terminal.c',
    'top.c',
    'tsv.c',
    'value.c',
    render_assets,
    dependencies: trie,
  ),
  dependencies: [trie, outlines],
)

subdir('export')
subdir('speedup')
