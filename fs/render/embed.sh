#!/bin/sh
# SPDX-License-Identifier: MIT
# Prints C that holds each FILE as a string, named after it: flame.js becomes flame_js.
set -eu

echo '#include "fs/render/assets.h"'
for file; do
	if grep -n -e ']]>' -e '</' -e '<!--' "$file" >&2; then
		echo "$file: that would end the element it is embedded in" >&2
		exit 1
	fi
	echo "const char $(basename "$file" | tr . _)[] ="
	od -An -v -to1 "$file" | sed 's/ /\\/g; s/.*/"&"/'
	echo ';'
done
