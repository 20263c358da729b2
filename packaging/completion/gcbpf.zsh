#compdef gcbpf
# Zsh completion for gcbpf. Commands and options come from its --help, so they cannot drift.

local program=${~words[1]} line action text name MATCH MBEGIN MEND
local -a help subcommands specs match mbegin mend
local -i dashes=${words[(i)--]}

if (( dashes < CURRENT )); then
	shift dashes words
	(( CURRENT -= dashes ))
	_normal
	return
fi

help=("${(@f)$(ARGP_HELP_FMT=rmargin=2000 $program --help 2>/dev/null)}")
for line in $help; do
	[[ $line =~ '^  gcbpf ([a-z]+)  +(.*)' ]] && subcommands+=("$match[1]:$match[2]")
done
if (( CURRENT == 2 )) && [[ $PREFIX != -* ]]; then
	_describe command subcommands
	return
fi
if (( CURRENT > 2 && ${subcommands[(I)${(b)words[2]}:*]} )); then
	help=("${(@f)$(ARGP_HELP_FMT=rmargin=2000 $program $words[2] --help 2>/dev/null)}")
	shift words
	(( CURRENT-- ))
fi

for line in $help; do
	[[ $line =~ '^ +(-[a-zA-Z?])?,? *(--[a-z][a-z-]*)=?([^ ]*) *(.*)' ]] || continue
	text="[${match[4]//(#m)[\[\]:]/\\$MATCH}]"
	case $match[3] in
	PID*) action=_pids ;;
	DIR) action='_files -/' ;;
	FILE*) action=_files ;;
	CLASS* | COLUMN | KIND) action="(${${match[4]%%\(*}//(,| or )/ })" ;;
	*) action=' ' ;;
	esac
	name=${match[3]:+:${match[3]//:/\\:}:$action}
	specs+=("*$match[2]${name:+=}$text$name")
	[[ -n $match[1] ]] && specs+=("*$match[1]${name:++}$text$name")
done
[[ $help[1] == *SCOPE* ]] || specs+=('*:file:_files')
_arguments -s : $specs
