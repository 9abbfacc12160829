# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Bash completion for rdmaring. Commands, options and benchmarks are read from its own help.

_rdmaring_reply() {
	mapfile -t COMPREPLY < <(compgen "$@" -- "${COMP_WORDS[COMP_CWORD]}")
}

_rdmaring_reply_files() {
	compopt -o filenames 2>/dev/null
	_rdmaring_reply -f
}

# _rdmaring_listed REGEX HELP: the first words of its indented lines that match
_rdmaring_listed() {
	awk -v wanted="$1" '/^  [^ ]/ && $1 ~ wanted { print $1 }' <<<"$2"
}

_rdmaring() {
	local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
	local command=("${COMP_WORDS[0]}") help i

	for ((i = 1; i < COMP_CWORD; i++)); do
		[ "${COMP_WORDS[i]}" = -- ] || continue
		if ((i + 1 == COMP_CWORD)); then
			_rdmaring_reply -c
		else
			_rdmaring_reply_files
		fi
		return
	done

	((COMP_CWORD < 2)) || command+=("${COMP_WORDS[1]}")
	[[ $COMP_CWORD -lt 3 || ${COMP_WORDS[1]} != dsm ]] || command+=("${COMP_WORDS[2]}")
	help=$("${command[@]}" --help 2>/dev/null) || return

	if [ "$previous" = --protocol ]; then
		_rdmaring_reply -W 'write polled send'
	elif [ "$previous" = --mode ]; then
		_rdmaring_reply -W 'copy zero-copy stream'
	elif [[ $help = *"  $previous FILE"* || $previous = keygen && $current != -* ]]; then
		_rdmaring_reply_files
	elif [[ $previous = --* && $help = *"  $previous "[A-Z]* ]]; then
		COMPREPLY=()
	elif [[ $current = -* && $COMP_CWORD -eq 1 ]]; then
		_rdmaring_reply -W '--help --version'
	elif [[ $current = -* ]]; then
		_rdmaring_reply -W "$(_rdmaring_listed '^--' "$help")"
	else
		_rdmaring_reply -W "$(_rdmaring_listed '^[a-z]' "$help")"
	fi
}

complete -F _rdmaring rdmaring
