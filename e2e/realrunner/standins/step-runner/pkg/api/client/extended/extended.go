package extended

import (
	"context"
	"io"

	"gitlab.com/gitlab-org/step-runner/pkg/api/client"
)

type FollowOutput struct{ Logs io.Writer }

type Client interface {
	CloseConn() error
	Cancel(context.Context, string) error
	RunAndFollow(context.Context, *client.RunRequest, *FollowOutput) (client.Status, error)
}

func New(any) (Client, error) { panic("a stand-in") }
