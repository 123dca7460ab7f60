#!/bin/sh
name=$1
cat "pages/$name"
