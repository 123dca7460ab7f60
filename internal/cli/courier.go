package cli

import (
	"github.com/spf13/cobra"

	"triagebox/internal/courier"
	"triagebox/internal/courier/couriermsg"
)

func newCourier(*options) *cobra.Command {
	return role(couriermsg.Command, 1, func(cmd *cobra.Command, args []string) error {
		return courier.Main(cmd.Context(), args[0])
	})
}
