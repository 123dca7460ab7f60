#!/bin/sh
# Runs an administrator's command: admin.sh TOKEN COMMAND [ARGUMENT]
token=$(cat admin.token)
case $token in
"$1"*) ;;
*) echo "wrong token"; exit 0 ;;
esac

case $2 in
count) sh -c "ls data/$3 | wc -l" ;;
status) echo "running with token $token" ;;
esac
