package courier

import (
	"context"
	"io"
)

func echo(_ context.Context, s *session, words string) (string, error) {
	s.log(words)
	_, err := io.Copy(s.out, s.in)
	return words, err
}
