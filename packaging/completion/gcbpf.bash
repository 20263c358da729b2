# shellcheck shell=bash
# Bash completion for gcbpf. Commands and options come from its --help, so they cannot drift.

_gcbpf_help() {
	ARGP_HELP_FMT=rmargin=2000 "$@" --help 2>/dev/null
}

_gcbpf_offer() {
	mapfile -t COMPREPLY < <(compgen -W "$*" -- "$cur")
}

_gcbpf() {
	# shellcheck disable=SC2034 # _init_completion sets them all
	local cur prev words cword split commands help value i
	_init_completion -s || return

	for ((i = 1; i < COMP_CWORD; i++)); do
		if [[ ${COMP_WORDS[i]} == -- ]]; then
			_command_offset $((i + 1))
			return
		fi
	done

	__expand_tilde_by_ref "words[0]"
	help=$(_gcbpf_help "${words[0]}")
	commands=$(sed -n 's/^  gcbpf \([a-z]*\)  .*/\1/p' <<<"$help")
	if ((cword > 1)) && grep -qxF -- "${words[1]}" <<<"$commands"; then
		help=$(_gcbpf_help "${words[0]}" "${words[1]}")
	fi

	[[ $prev =~ ^--?[a-z-]+$ ]] &&
		value=$(sed -nE "s/^ +($prev, --[a-z-]+|(-., )?$prev)=([^ ]+).*/\\3/p" <<<"$help")
	case $value in
	PID*) _pids ;;
	DIR) _filedir -d ;;
	FILE*) _filedir ;;
	CLASS* | COLUMN | KIND)
		# The help lists the choices, as "a, b or c (default: a)".
		_gcbpf_offer "$(sed -nE "/^ +$prev=/{s/^ +[^ ]+//; s/\\(.*//; s/,| or / /g; p}" <<<"$help")"
		;;
	?*) ;;
	*)
		if [[ $cur != -* ]] && ((cword == 1)); then
			_gcbpf_offer "$commands"
		elif [[ $cur != -* && ${help%%$'\n'*} != *SCOPE* ]]; then
			_filedir
		else
			_gcbpf_offer "$(sed -nE 's/^ +(-., )?(--[a-z][a-z-]*).*/\2/p' <<<"$help")"
		fi
		;;
	esac
}

complete -F _gcbpf gcbpf
