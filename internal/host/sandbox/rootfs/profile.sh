# /etc/profile of an image that has no shell. Busybox's shell prefers its own tools to any on PATH, so this
# gives each of the image's an alias.
image_tools() {
	local IFS=: dir file
	for dir in $PATH; do
		for file in "$dir"/*; do
			[ "$dir" = /opt/triagebox/libexec ] && break
			[ -e "/opt/triagebox/libexec/${file##*/}" ] && [ -x "$file" ] || continue
			alias "${file##*/}" >/dev/null 2>&1 || alias "${file##*/}='$file'"
		done
	done
}
image_tools || true
unset -f image_tools
alias sh=/bin/sh
