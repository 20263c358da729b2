# Turns argp's help for several commands into roff. An option that commands share is described once.

function roff(text) {
	gsub(/\\/, "\\e", text)
	gsub(/-/, "\\-", text)
	gsub(/`/, "\\(ga", text)
	gsub(/'/, "\\(aq", text)
	return "\\&" text
}

function end_example() {
	if (in_example)
		print ".fi\n.RE"
	in_example = 0
}

function end_block() {
	end_example()
	if (shared != "")
		print ".PP\nAs above:\n" roff(shared) "."
	shared = ""
}

/^Usage: / {
	end_block()
	sub(/^Usage: /, "")
	sub(/ \[OPTION\.\.\.\]/, "")
	print ".SS \"" roff($0) "\""
	next
}

/^ +(-[^ ], )?--[a-z]/ {
	end_example()
	sub(/^ +/, "")
	match($0, /^(-[^ ], )?--[^ ]+/)
	names = substr($0, 1, RLENGTH)
	text = substr($0, RLENGTH + 1)
	sub(/^ +/, "", text)
	# A long name pushes its text to the next line.
	if (text == "" && (getline text) > 0)
		sub(/^ +/, "", text)
	if (!described[names, text]++) {
		print ".TP\n\\fB" roff(names) "\\fR\n" roff(text)
	} else if (names !~ /--(help|usage|version)$/) {
		sub(/^-., /, "", names)
		sub(/\[?=.*/, "", names)
		shared = shared (shared == "" ? "" : ", ") names
	}
	next
}

/^Other commands/ || /^  gcbpf [a-z]+  / || /^ [A-Z].*:$/ || /^$/ {
	next
}

/^  / {
	if (!in_example)
		print ".RS 2\n.nf"
	in_example = 1
	print roff(substr($0, 3))
	next
}

{
	end_block()
	print ".PP\n" roff($0)
}

END {
	end_block()
}
