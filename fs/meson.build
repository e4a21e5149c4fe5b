subdir('render')
