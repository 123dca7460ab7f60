// Command triagebox triages vulnerability reports in a sandbox with no way out.
package main

import (
	"os"

	"triagebox/internal/cli"
	_ "triagebox/internal/startup"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
