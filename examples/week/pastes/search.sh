#!/bin/sh
# Lists the pastes that hold a text: search.sh TEXT
grep -lF -e "$1" data/* || echo "nothing found"
