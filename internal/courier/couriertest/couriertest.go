// Package couriertest lets a test binary be its own courier. Import it, for its effect alone, in the
// tests of a package that runs errands.
package couriertest

import (
	"context"
	"fmt"
	"os"

	"triagebox/internal/courier"
	"triagebox/internal/courier/couriermsg"
)

func init() {
	if len(os.Args) != 3 || os.Args[1] != couriermsg.Command {
		return
	}
	if err := courier.Main(context.Background(), os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}
