#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What "make install" and "make deb" produce. Nothing is installed on the host.
# shellcheck source=selftests/vm/lib.sh
. "$(dirname "$0")/../vm/lib.sh"
# shellcheck source=selftests/common/tap.sh
. "$(dirname "$0")/../common/tap.sh"

VERSION=$(<"$TOP/VERSION")

versions_agree() {
	expect_equal "PACKAGE_VERSION=\"$VERSION\"" "$(grep ^PACKAGE_VERSION "$TOP/dkms.conf")"
	expect_match "^rdmaring \\($VERSION\\)" "$(head -n 1 "$TOP/debian/changelog")"
}

installed_library_builds_a_program_with_pkg_config() {
	local -x PKG_CONFIG_SYSROOT_DIR=$PWD/root PKG_CONFIG_LIBDIR=$PWD/root/opt/r/lib/pkgconfig
	local flags

	locked "$BUILD/lock" top_make install-userspace DESTDIR="$PWD/root" PREFIX=/opt/r
	printf '#include <%s.h>\n' stdio rdmaring rdmaring_dsm linux/rdmaring{,_dsm} >version.c
	echo 'int main(void) { return puts(rdmaring_version()) < 0; }' >>version.c
	read -ra flags < <(pkg-config --cflags --libs rdmaring)
	cc -Wall -Wextra -Werror version.c "${flags[@]}"
	expect_match 'NEEDED +librdmaring.so.0' "$(objdump -p a.out)"
	expect_equal "$VERSION" "$(LD_LIBRARY_PATH=root/opt/r/lib ./a.out)"
	expect_equal "$VERSION" "$(pkg-config --modversion rdmaring)"
	expect_match "$VERSION" "$(root/opt/r/bin/rdmaring --version)"
	read -ra flags < <(pkg-config --cflags --libs rdmaring-threads)
	cc version.c "${flags[@]}"
	expect_match 'NEEDED +librdmaring-threads.so' "$(objdump -p a.out)"
}

uninstall_removes_all_that_install_put() {
	local kernel=$CACHE/kernels/6.12 where

	"$VM/setup" 6.12
	where=(DESTDIR="$PWD/root" PREFIX=/usr KDIR="$kernel/build" MODULE_DIR="$BUILD/module/6.12")
	locked "$BUILD/lock" top_make install "${where[@]}"
	expect_equal "$VERSION" \
		"$(modinfo -F version "root/lib/modules/$(<"$kernel/release")/updates/rdmaring.ko")"
	test -f root/usr/lib/udev/rules.d/60-rdmaring.rules
	top_make uninstall "${where[@]}"
	expect_equal '' "$(find root ! -type d)"
}

# expect_python_package FOLDER
expect_python_package() {
	expect_equal "$VERSION" "$(PYTHONPATH=$1 /usr/bin/python3 -S -c \
		'import rdmaring.aio; print(rdmaring.__version__)')"
	ls "$1"/rdmaring/{py.typed,_native.pyi}
}

packages_pass_lintian() {
	top_make deb
	expect_equal 'librdmaring-dev librdmaring0 python3-rdmaring rdmaring-dkms rdmaring-tools' \
		"$(cd "$BUILD" && printf '%s\n' *.deb | sed '/dbgsym/d; s/_.*//' | LC_ALL=C sort | xargs)"
	lintian --allow-root --fail-on error,warning "$BUILD"/*.deb
	dpkg-deb -x "$BUILD"/python3-rdmaring_*.deb root
	expect_python_package root/usr/lib/python3/dist-packages
}

# pip writes beside the sources, so it gets a copy of them.
pip_installs_the_python_package() {
	mkdir checkout
	tar -c -C "$TOP" --exclude-vcs --anchored --exclude ./build . | tar -x -C checkout
	/usr/bin/python3 -m pip install --no-build-isolation --no-index --target site ./checkout
	expect_python_package site
}

cross_compiles_for_arm64() {
	local root=$CACHE/kernels/arm64
	local -x PATH=$root/usr/bin:$PATH LD_LIBRARY_PATH=$root/usr/lib/x86_64-linux-gnu

	"$VM/setup" arm64
	kbuild arm64 "$PWD/module" ARCH=arm64 CROSS_COMPILE=aarch64-linux-gnu- WERROR=1
	top_make -C userspace static BUILD="$PWD" CC=aarch64-linux-gnu-gcc-12 AR=aarch64-linux-gnu-ar
	expect_equal AArch64 "$(readelf -h module/rdmaring.ko lib/librdmaring.a |
		awk '$1 == "Machine:" { print $2 }' | sort -u)"
}

tap_run versions_agree installed_library_builds_a_program_with_pkg_config \
	uninstall_removes_all_that_install_put packages_pass_lintian pip_installs_the_python_package \
	cross_compiles_for_arm64
