package courier

import (
	"errors"

	"triagebox/internal/courier/couriermsg"
	"triagebox/internal/retry"
	"triagebox/internal/tracker"
)

// NewFailure returns nil for no error.
func NewFailure(err error) *couriermsg.Failure {
	if err == nil {
		return nil
	}
	f := &couriermsg.Failure{Message: err.Error()}
	for _, cause := range couriermsg.KnownCauses() {
		if errors.Is(err, cause) {
			f.Causes = append(f.Causes, cause.Error())
		}
	}
	_, f.Skip = errors.AsType[*tracker.Skip](err)
	if transient, ok := errors.AsType[*retry.Transient](err); ok {
		f.Transient, f.RetryAfter = true, transient.RetryAfter
	}
	return f
}
