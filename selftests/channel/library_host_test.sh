#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The library as a program's build sees it. Needs no module.
# shellcheck source=selftests/common/tap.sh
. "$(dirname "$0")/../common/tap.sh"

readonly HEADERS=$TOP/userspace/include SHARED=$BUILD/lib/librdmaring.so
readonly STRICT=(-Wall -Wextra -Werror -I"$HEADERS" -I"$BUILD/include")

# declared HEADER...: the functions that they declare
# The kernel's headers have inline functions, which the library does not export.
declared() {
	grep -hv '^#include <linux/' "$@" | cc "${STRICT[@]}" -E -P - |
		grep -oE '\brdmaring_[a-z0-9_]+\(' | tr -d '(' | sort -u
}

headers_stand_alone_in_strict_c_and_cxx() {
	local header

	for header in rdmaring.h linux/rdmaring.h; do
		printf '#include <%s>\n' "$header" "$header" >twice.c
		cc -std=c99 -pedantic "${STRICT[@]}" -fsyntax-only twice.c
		c++ -std=c++11 -pedantic "${STRICT[@]}" -fsyntax-only -x c++ twice.c
	done
	printf '#include <%s>\n' linux/rdmaring.h rdmaring.h >both.c
	cc "${STRICT[@]}" -fsyntax-only both.c
}

abi_has_no_implicit_padding() {
	echo '#include <linux/rdmaring.h>' | cc "${STRICT[@]}" -Wpadded -fsyntax-only -x c -
}

cxx_program_links_and_runs_with_the_shared_library() {
	cat >main.cc <<-'END'
		#include <cerrno>
		#include <cstdio>
		#include <rdmaring.h>

		int main()
		{
			rdmaring_options options{};

			options.size = sizeof(options);
			if (rdmaring_listen("no port", &options) != -1 || errno != EINVAL)
				return 1;
			std::printf("%s %s\n", rdmaring_version(), rdmaring_last_error());
		}
	END
	c++ "${STRICT[@]}" main.cc -L"$BUILD/lib" -lrdmaring -o main
	expect_match "^$(<"$TOP/VERSION") .*no port" "$(LD_LIBRARY_PATH=$BUILD/lib ./main)"
	expect_match 'NEEDED +librdmaring\.so\.0' "$(objdump -p main)"
}

shared_library_exports_the_headers_functions_with_versions() {
	nm -D --defined-only "$SHARED" | awk '$2 != "A" { print $3 }' >symbols
	expect_equal '' "$(grep -v @@ symbols)"
	diff <(declared "$HEADERS"/*.h) <(sed 's/@.*//' symbols | sort -u)
}

shared_library_needs_only_libc() {
	expect_equal '' "$(objdump -p "$SHARED" | awk '$1 == "NEEDED" && $2 !~ /^(libc\.|ld-)/')"
}

static_library_keeps_to_its_prefixes() {
	expect_equal '' "$(nm -g --defined-only "$BUILD/lib/librdmaring.a" |
		awk 'NF == 3 && $3 !~ /^_*(rdmaring|rr)_/')"
}

tap_run headers_stand_alone_in_strict_c_and_cxx abi_has_no_implicit_padding \
	cxx_program_links_and_runs_with_the_shared_library \
	shared_library_exports_the_headers_functions_with_versions shared_library_needs_only_libc \
	static_library_keeps_to_its_prefixes
