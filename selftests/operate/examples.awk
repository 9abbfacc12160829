# SPDX-License-Identifier: GPL-2.0
# Writes each C example of Markdown files and man pages to FOLDER/PAGE-NUMBER.c. One without a
# main() is taken for its body.

function finish(    file, name) {
	name = FILENAME
	gsub(/.*\/|\.[^.]*$/, "", name)
	file = folder "/" name "-" ++count[name] ".c"
	if (body !~ /int main\(/)
		body = "int main(void)\n{\n" body "}\n"
	printf "%s%s", includes, body >file
	close(file)
}

/^(```c|\.EX)$/ { inside = 1; includes = body = ""; next }
/^(```|\.EE)$/ && inside { inside = 0; if ($0 != ".EE" || includes) finish() }
!inside { next }
FILENAME !~ /\.md$/ { gsub(/\\-/, "-"); gsub(/\\e/, "\\") }
/^#include/ { includes = includes $0 "\n"; next }
{ body = body $0 "\n" }
