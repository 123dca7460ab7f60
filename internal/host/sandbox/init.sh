# PID 1 of every step, run by busybox's sh as: init.sh DIR COMMAND [ARG...]
#
# The kernel shields PID 1 from signals and hands it every orphan, so the command must not be PID 1. This
# shell reaps orphans while it waits, starts in a millisecond and needs no threads.
#
# Descriptor 3 tells the host that the sandbox is up, and then the exit code. The host closes descriptor 4
# when it is done with the sandbox.
trap : HUP INT QUIT TERM # gVisor doesn't shield PID 1
echo ready >&3
exec 5>&2 2>/dev/null # the shell's remarks, such as "Killed", are not the step's output
(
	exec 2>&5 3>&- 4<&- 5>&-
	cd "$1" 2>/dev/null || { echo "$1: no such directory in the sandbox" >&2; exit 126; }
	shift
	unset OLDPWD SHLVL
	case $1 in
	*/*) [ -e "$1" ] && exec "$@" ;;
	*) # Busybox would prefer its own applet to the image's program, so the search is done here.
		__rest=$PATH:
		while [ -n "$__rest" ]; do
			__file=${__rest%%:*}/$1 __rest=${__rest#*:}
			[ -f "$__file" ] && [ -x "$__file" ] && shift && exec "$__file" "$@"
		done ;;
	esac
	echo "$1: command not found in the sandbox's image" >&2
	exit 127
)
echo "$?" >&3
read -r _ <&4
