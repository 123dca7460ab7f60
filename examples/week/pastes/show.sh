#!/bin/sh
# Prints a paste as a page: show.sh NAME TITLE
show() {
	name=$1
	title=$2
	echo "<h1>$title</h1>"
	cat "data/$name"
}
show "$@"
