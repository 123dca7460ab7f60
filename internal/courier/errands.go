package courier

import "triagebox/internal/courier/couriermsg"

// errands is all that a courier can be asked to do.
func errands() []errand {
	return []errand{
		row(couriermsg.Echo, echo),
	}
}
