package courier

import "triagebox/internal/courier/couriermsg"

// errands is all that a courier can be asked to do.
func errands() []errand {
	return []errand{
		row(couriermsg.Echo, echo),
		row(couriermsg.Snapshot, snapshot),
		row(couriermsg.Releases, releases),
		row(couriermsg.History, history),
		row(couriermsg.Upload, upload),
		row(couriermsg.Download, download),
		row(couriermsg.UnpackImage, unpackImage),
	}
}
