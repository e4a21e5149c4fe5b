# For any unit test: see failing_alloc.h.
wrapped = []
foreach name : ['malloc', 'calloc', 'realloc', 'reallocarray', 'strdup', 'strndup', 'vasprintf']
  wrapped += '-Wl,--wrap=' + name
endforeach
failing_alloc = declare_dependency(sources: files('failing_alloc.c'), link_args: wrapped)

unit_tests += [
  [
    'trie',
    files(
      'main.c',
      'model.c',
      'test_fold.c',
      'test_no_memory.c',
      'test_profile.c',
      'test_selection.c',
      'test_since_sum.c',
      'test_trie.c',
      'test_views.c',
    ),
    [trie, failing_alloc],
  ],
]
fuzzers += [['selection', files('../../fuzz/selection.c'), trie]]
executable('bench-trie', '../../bench/trie.c', dependencies: trie, build_by_default: false)
