package couriermsg

import "triagebox/internal/policy"

// UnpackLayer writes its input, which a sandbox packed, under the image import's rules for links and modes.
// Its reply is the room that the files take.
const UnpackLayer Errand[LayerRequest, policy.Size] = "layer"

// LayerRequest names an empty directory, and bounds what goes there.
type LayerRequest struct {
	Dir      string
	MaxSize  policy.Size
	MaxFiles int64
}
