#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The man pages and the troubleshooting table against the code that they describe.

. "$(dirname "$0")/../common/tap.sh"

readonly MAN=$TOP/Documentation/man

# plain FILE: a page on one line, without fonts and escapes
plain() {
	sed -E 's/\\(f[BIR]|%)//g; s/\\-/-/g' "$1" | tr -s ' \n' ' '
}

# complain FILE: fails with the file's lines, if it has any
complain() {
	[ ! -s "$1" ] || fail "$(<"$1")"
}

exported() {
	nm -D --defined-only "$BUILD/lib/librdmaring.so" | awk '$2 == "T" { sub(/@.*/, ""); print $3 }'
}

pages_pass_mandoc() {
	command -v mandoc >/dev/null || skip 'mandoc is not installed'
	mandoc -T lint "$MAN"/*
}

each_exported_call_has_a_page() {
	exported | sort >calls
	grep -qx rdmaring_connect calls
	basename -s .3 "$MAN"/*.3 | sort | diff calls -
}

synopses_match_the_headers() {
	local name prototype

	cat "$TOP"/userspace/include/*.h | cc -fpreprocessed -w -E -P - | grep -v '^#' |
		tr -s ' \t\n' ' ' | sed 's/; /;\n/g' >declarations
	for name in $(exported); do
		prototype=$(grep "[ *]$name(" declarations | sed -E 's/.*[{}] //')
		[[ $(plain "$MAN/$name.3") == *" $prototype "* ]] || echo "$name.3 lacks: $prototype"
	done >faults
	complain faults
}

# commands_of [COMMAND]: from its help
commands_of() {
	rdmaring "$@" --help | sed -nE '/^Commands:/,/^$/s/^  ([a-z]+( [a-z]+)?)  .*/\1/p'
}

each_command_and_option_is_described() {
	local command option section

	{ commands_of | grep -vx dsm && commands_of dsm; } >commands
	grep -qx 'dsm run' commands
	while read -r command; do
		awk -v name="$command" '/^\.S[HS] / { on = $0 ~ "^\\.SS (.*, )?" name "(,|$)" } on' \
			"$MAN/rdmaring.1" >own
		[ -s own ] || echo "no section for $command"
		section=$(plain own)
		[[ $section != *'CHANNEL OPTIONS'* ]] ||
			section+=$(plain <(sed -n '/^.SH CHANNEL OPT/,/^.SH/p' "$MAN/rdmaring.1"))
		# shellcheck disable=SC2086 # a command may be two words
		for option in $(rdmaring $command --help | grep -oE '^  --[a-z-]+'); do
			[[ $option == --help || $section == *" $option "* ]] ||
				echo "$command lacks $option"
		done
	done <commands >faults
	complain faults
}

each_ioctl_is_described() {
	sed -nE 's/^#define (RDMARING_IOC_\w+) _IO.*/\1/p' "$TOP"/uapi/*.h | sort >ioctls
	grep -o 'RDMARING_IOC_\w*' "$MAN/rdmaring.4" | sort -u | diff ioctls -
}

what_the_pages_name_exists() {
	local name

	grep -hoP 'rdmaring_\w+(?=(\\fR| )\()' "$MAN"/* | sort -u | while read -r name; do
		[ -e "$MAN/$name.3" ] || echo "no page for $name"
	done >faults
	grep -hv '^\.TH' "$MAN"/* | grep -o 'RDMARING_\w*' | sort -u | while read -r name; do
		grep -rqw "$name" "$TOP/uapi" "$TOP/userspace" || echo "no $name in the source"
	done >>faults
	complain faults
}

# In a table's first column, an ellipsis stands for a format's conversions.
quoted_messages_exist() {
	local message

	grep -rh --include='*.c' '"' "$TOP/kmod" "$TOP/userspace" >literals
	# shellcheck disable=SC2016 # the backquotes are Markdown's
	cut -s -d'|' -f2 "$TOP/Documentation/troubleshooting.md" | grep -o '`[^`]*`' | tr -d '`' >quoted
	grep -q 'the keys differ' quoted
	while read -r message; do
		grep -qe "${message//…/.*%.*}" literals || echo "not in the source: $message"
	done <quoted >faults
	complain faults
}

tap_run pages_pass_mandoc each_exported_call_has_a_page synopses_match_the_headers \
	each_command_and_option_is_described each_ioctl_is_described what_the_pages_name_exists \
	quoted_messages_exist
