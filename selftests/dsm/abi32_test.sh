#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The ABI test as a 32-bit program.
# shellcheck source=selftests/common/tap.sh
. "$(dirname "$0")/../common/tap.sh"

readonly PROGRAM=$BUILD/selftests/dsm/abi32

[ ! -x "$PROGRAM" ] || exec "$PROGRAM"
printf 'TAP version 13\n1..1\nok 1 abi32 # SKIP the compiler cannot make 32-bit programs\n'
